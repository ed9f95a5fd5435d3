// The header, the banner that stays in view, and the tab's title.

import { $, make, redraw } from "../parts/dom.js";
import { hasToken, onState, silenceMs, state } from "../parts/terminal.js";
import { counted, listed, sentence } from "../parts/words.js";

const STALE_MS = 800;
const CHECK_EVERY_MS = 150;

export const isStale = () => silenceMs() > STALE_MS;

function outageWarning(seconds) {
  const minutes = Math.ceil(seconds / 60);
  const left = minutes < 120 ? counted(minutes, "minute") : counted(Math.floor(minutes / 60), "hour");
  return `The gallery's server cannot be reached, so removals do not arrive. In ${left} this door admits nobody.`;
}

// Each is [a word or two, a sentence, the tone], the worst first.
function troubles() {
  if (!hasToken()) return [];
  if (isStale()) return [["No connection", "The terminal does not answer. What you see may be out of date.", "bad"]];
  if (!state) return [];
  const outageS = state.gallery_outage?.seconds_left;
  return [
    ...state.faults.map((fault) => ["Fault", sentence(fault), "bad"]),
    ...(outageS ? [["Gallery offline", outageWarning(outageS), "warn"]] : []),
    ...Object.entries(state.receivers)
      .filter(([, fault]) => fault)
      .map(([kind, fault]) => ["Not delivering", sentence(`events by ${kind} fail: ${fault}`), "warn"]),
  ];
}

function showHealth() {
  const found = troubles();
  const [word, , tone] = found[0] ?? ["Running", "", "good"];
  redraw("faults", found, () => found.map(([, text, className]) => make("li", { className }, text)));
  redraw("status", word);
  $("status").classList.remove(...["good", "warn", "bad"].filter((other) => other !== tone));
  $("status").classList.add(tone);
  const title = listed([found.length && `⚠ ${word}`, state?.terminal, "palm-edge"]);
  if (document.title !== title) document.title = title;
}

onState(({ terminal, admits, engine, camera, time_zone }) => {
  redraw("terminal", terminal);
  redraw("summary", listed([`Admits ${admits.join(", ") || "everyone enrolled"}`, engine]));
  for (const part of document.querySelectorAll(".camera-only")) part.hidden = camera === false;
  const zone = `Times are ${time_zone ? `in ${time_zone}` : "the terminal's"}.`;
  for (const part of document.querySelectorAll(".zone")) if (part.textContent !== zone) part.textContent = zone;
  showHealth();
});

setInterval(showHealth, CHECK_EVERY_MS);
