// Which screen shows. The others are only hidden, so what was typed in them stays.

import { $, markCurrent } from "./dom.js";
import { onChange } from "./terminal.js";

const nav = document.querySelector("nav");
const loaders = {};
let current;

export const currentScreen = () => current;

// `load` runs when the screen is opened, and again whenever what it shows may have changed.
export function whileShown(screen, load) {
  loaders[screen] = load;
  onChange(() => current === screen && load());
}

export function showScreen(screen) {
  current = screen;
  sessionStorage.setItem("screen", screen);
  for (const button of nav.children) $(`${button.value}-screen`).hidden = button.value !== screen;
  markCurrent(nav, screen);
  loaders[screen]?.();
}

for (const button of nav.children) button.onclick = () => showScreen(button.value);
showScreen(sessionStorage.getItem("screen") ?? "door");
