// The latest decisions: this run's, then the audit log's from before it. Screen readers hear each new one.

import { $, make, redraw } from "../parts/dom.js";
import { describe, entryOf, entryRow, kindOf } from "../parts/entries.js";
import { latestOnly, onChange, onState, state } from "../parts/terminal.js";
import { DECISIONS } from "../parts/words.js";

const SHOWN = 8;
const askForEarlier = latestOnly();
let earlier = [];

function showDecisions() {
  const entries = [...state.decisions.map(entryOf), ...earlier].slice(0, SHOWN);
  redraw("decisions", entries, () => entries.map((entry) => entryRow(entry)));
}

onState(({ decisions: [latest] }, before) => {
  showDecisions();
  if (before && latest && latest.id !== before.decisions[0]?.id) {
    const entry = entryOf(latest);
    $("announcer").replaceChildren(make("span", {}, `${kindOf(entry)[0]}: `, ...describe(entry)));
  }
});

onChange(async () => {
  if (state.decisions.length >= SHOWN) return;
  const query = { events: Object.keys(DECISIONS), terminal: state.terminal, before: state.started };
  earlier = (await askForEarlier("history", query).catch(() => null))?.entries ?? earlier;
  if (state) showDecisions();
});
