// A question that must be answered before going on.

import { $, make } from "./dom.js";

// `answers` are [value, label, class]. Resolves to a value, or to "" for Escape or "Go back", which has the focus.
export function choose(question, consequence, ...answers) {
  $("question").replaceChildren(...question);
  $("consequence").textContent = consequence;
  return new Promise((resolve) => {
    const button = ([value, label, className = ""]) => {
      const onclick = () => {
        $("dialog").close();
        resolve(value);
      };
      return make("button", { value, className, onclick, autofocus: !value }, label);
    };
    $("answers").replaceChildren(...[...answers, ["", "Go back"]].map(button));
    $("dialog").onclose = () => $("dialog").open || resolve("");
    $("dialog").showModal();
  });
}

export const mayDiscard = () => choose(["Discard your changes?"], "They have not been saved.", ["discard", "Discard", "bad"]);
