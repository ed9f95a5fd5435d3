// Buttons for the pages of a list, and where in it they stand.

import { $, make } from "./dom.js";
import { number } from "./words.js";

// Gives the function that shows an answer's position. `go` gets the offset of the page that is wanted.
export function pager(id, [backLabel, onLabel], go) {
  const position = make("span", { className: "quiet grow", role: "status" });
  const back = make("button", { value: "back" }, backLabel);
  const on = make("button", { value: "on" }, onLabel);
  $(id).append(position, back, on);
  return ({ offset, page_size }, count, hasMore, ending = "") => {
    const focused = document.activeElement;
    const text = count ? `${number(offset + 1)}–${number(offset + count)}${ending}` : "";
    if (position.textContent !== text) position.textContent = text;
    Object.assign(back, { disabled: !offset, onclick: () => go(Math.max(offset - page_size, 0)) });
    Object.assign(on, { disabled: !hasMore, onclick: () => go(offset + page_size) });
    back.hidden = on.hidden = !offset && !hasMore;
    if (focused === on && on.disabled) back.focus();
    if (focused === back && back.disabled) on.focus();
  };
}
