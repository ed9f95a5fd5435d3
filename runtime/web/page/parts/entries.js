// A decision or a change as a row. Live decisions and the audit log's entries share it.

import { isolated, make } from "./dom.js";
import { CHANGES, DECISIONS, REASONS, moment } from "./words.js";

export function entryOf({ event, reason, name, refused, person_id, refused_id, site_time, score }) {
  return { event, reason, score, name: name ?? refused, person: person_id ?? refused_id, time: site_time };
}

export const kindOf = ({ event }) => DECISIONS[event] ?? (event === "unreadable" ? ["Damaged", "bad"] : ["Change", "quiet"]);

// Who, and why.
export function describe({ event, reason, name, person }) {
  const who = name ? isolated(name) : person && "Someone since removed";
  const what = event in DECISIONS ? (REASONS[reason] ?? reason) : (CHANGES[event] ?? event);
  return [who, who && what && ": ", what].filter(Boolean);
}

export function entryRow(entry, ...more) {
  const [word, tone] = kindOf(entry);
  const row = make(
    "li",
    {},
    make("span", { className: `badge ${tone}` }, word),
    make("span", { className: "grow" }, ...describe(entry)),
    make("time", { className: "quiet", dateTime: entry.time }, moment(entry.time)),
    ...more,
  );
  if (typeof entry.score === "number") row.title = `Score ${entry.score.toFixed(3)}`;
  return row;
}
