// Signing in and out. A link's fragment is never sent, and is taken out of the address.

import { $, note, onSubmit } from "../parts/dom.js";
import { hasToken, onState, onTokenRefused, refresh, state, useToken } from "../parts/terminal.js";

const TOKEN = /^[\w.~+/=-]{1,4000}$/;

function show(isSignedIn) {
  for (const part of document.querySelectorAll(".signed-in")) part.hidden = !isSignedIn;
  $("sign-in").hidden = isSignedIn;
}

function askForToken(complaint) {
  useToken(null);
  show(false);
  $("dialog").close();
  note("sign-in-error", complaint);
  $("token").focus();
}

async function signIn(text) {
  const token = text.trim().split("#token=").at(-1);
  if (!TOKEN.test(token)) return askForToken("That is neither the terminal's link nor a token.");
  useToken(token);
  note("sign-in-error", "");
  await refresh();
  if (hasToken() && !state) show(false);
}

export function takeTokenFromLink() {
  const fragment = location.hash;
  history.replaceState(null, "", location.pathname);
  if (fragment.startsWith("#token=")) signIn(fragment);
  else if (!hasToken()) askForToken("");
}

onSubmit("sign-in", () => {
  signIn($("token").value);
  $("token").value = "";
});

onTokenRefused(() => askForToken("That token is not this terminal's."));

onState((_, before) => {
  if (before) return;
  const wasTyping = !$("sign-in").hidden;
  show(true);
  if (wasTyping) document.querySelector("nav [aria-current=true]").focus();
});

// Loading afresh leaves no name or picture behind for the next person at this browser.
$("sign-out").onclick = () => {
  useToken(null);
  sessionStorage.clear();
  location.reload();
};
