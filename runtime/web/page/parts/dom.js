// Text reaches the page only as text nodes, and the server's policy makes the browser refuse anything else.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// Keeps a right-to-left name from reordering the words around it.
export const isolated = (text) => make("bdi", {}, text);

const drawn = new Map();

// Leaves an unchanged part alone, so that selection and screen readers are not disturbed.
// In a changed one, the button with the same value gets the focus back.
export function redraw(id, data, children = (text) => [text]) {
  const key = JSON.stringify(data);
  if (drawn.get(id) === key) return;
  const focused = $(id).contains(document.activeElement) ? document.activeElement.value : null;
  $(id).replaceChildren(...children(data).filter(Boolean));
  if (focused) buttonFor(id, focused)?.focus({ preventScroll: true });
  drawn.set(id, key);
}

export const buttonFor = (id, value) => [...$(id).querySelectorAll("button")].find((button) => button.value === value);

export function markCurrent(list, value) {
  for (const button of list.querySelectorAll("button")) button.ariaCurrent = button.value === value;
}

export function note(id, text, tone = "bad") {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).className = `note ${tone}`;
}

// Runs one action at a time, and shows its failure. The button is not disabled, which would drop the focus.
export async function act(button, noteId, action) {
  if (button.ariaDisabled === "true") return;
  note(noteId, "");
  button.ariaDisabled = true;
  await action().catch((error) => note(noteId, error.message));
  button.ariaDisabled = false;
  if ($(noteId).textContent) $(noteId).scrollIntoView({ block: "nearest" });
}

export function onSubmit(formId, handler) {
  $(formId).onsubmit = (event) => {
    event.preventDefault();
    handler();
  };
}
