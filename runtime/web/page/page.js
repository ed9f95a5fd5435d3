// The operator's page. Each view listens for the terminal's state, which this file keeps asking for.

import { hasToken, refresh } from "./parts/terminal.js";
import { watch } from "./views/cameras.js";
import { currentScreen } from "./parts/screens.js";
import { takeTokenFromLink } from "./views/sign-in.js";
import "./views/decisions.js";
import "./views/enrol-form.js";
import "./views/health.js";
import "./views/history.js";
import "./views/hours.js";
import "./views/latency.js";
import "./views/people.js";

const STATE_EVERY_MS = 350;
const HIDDEN_EVERY_MS = 2000;
const IDLE_MS = 200;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// A hidden tab still follows the state, so that its title can warn.
async function followState() {
  for (;;) {
    if (hasToken()) await refresh();
    await pause(document.hidden ? HIDDEN_EVERY_MS : STATE_EVERY_MS);
  }
}

// The terminal makes pictures only while someone looks at them.
async function followCameras() {
  for (;;) {
    const isLooking = hasToken() && !document.hidden && currentScreen() === "door";
    if (!(isLooking && (await watch().catch(() => false)))) await pause(IDLE_MS);
  }
}

addEventListener("hashchange", takeTokenFromLink);
document.addEventListener("visibilitychange", () => hasToken() && refresh());
takeTokenFromLink();
followState();
followCameras();
