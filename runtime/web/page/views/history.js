// The audit log, with its filters, pages and CSV.

import { $, act, make, note, onSubmit, redraw } from "../parts/dom.js";
import { entryRow } from "../parts/entries.js";
import { pager } from "../parts/pager.js";
import { currentScreen, showScreen, whileShown } from "../parts/screens.js";
import { latestOnly, onState, request, state } from "../parts/terminal.js";
import { SOURCES, listed } from "../parts/words.js";

const TYPING_MS = 200;
// A decision reaches the page and the log on two threads, so the log may get it a moment later.
const LOGGED_WITHIN_MS = 500;

const load = latestOnly();
const suggest = latestOnly();
const showPosition = pager("history-pager", ["Newer", "Older"], listEntries);
let offset = 0;
let before = 0;
let personId = "";
let typing;

export function showHistoryOf({ id, name }) {
  $("filters").reset();
  $("who").value = name;
  [personId, offset] = [id, 0];
  showScreen("history");
  $("history-title").focus();
}

function filters() {
  if ($("who").value.trim() && !personId) throw new Error("Choose one person: type more of the name.");
  return {
    since: $("since").value,
    until: $("until").value,
    events: $("events").value.split(" ").filter(Boolean),
    terminal: $("doors").value && state.terminal,
    person: personId,
  };
}

function row(entry) {
  return entryRow(entry, make("span", { className: "quiet place" }, listed([entry.terminal, SOURCES[entry.source]])));
}

// The first page follows the log. The later ones hold still, counted from where the first stood.
async function listEntries(wanted = offset) {
  let page = { entries: [], offset: 0 };
  try {
    page = await load("history", { ...filters(), offset: wanted, before: wanted && before });
    if (!page) return;
    note("history-note", "");
  } catch (error) {
    note("history-note", error.message, "warn");
  }
  ({ offset, before } = page);
  redraw("entries", page.entries, (entries) => entries.map(row));
  $("entries").hidden = Boolean($("history-note").textContent);
  showPosition(page, page.entries.length, page.more);
}

async function findPerson() {
  const text = $("who").value.trim();
  const list = await suggest("search", { text }).catch((error) => note("history-note", error.message));
  if (!list || text !== $("who").value.trim()) return;
  const fitting = text ? (list.namesakes.length ? list.namesakes : list.people) : [];
  personId = fitting.length === 1 ? fitting[0].id : "";
  redraw("who-options", list.people, (people) => people.map(({ name }) => make("option", { value: name })));
  await listEntries(0);
  if (text && !fitting.length) note("history-note", "Nobody of that name is enrolled.", "warn");
}

async function download() {
  const href = URL.createObjectURL(await request("history_csv", filters()));
  make("a", { href, download: "history.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

$("who").oninput = () => {
  clearTimeout(typing);
  personId = "";
  typing = setTimeout(findPerson, TYPING_MS);
};
$("filters").onchange = (event) => event.target !== $("who") && listEntries(0);
onSubmit("filters", () => listEntries(0));
$("csv").onclick = () => act($("csv"), "history-note", download);

whileShown("history", () => listEntries());
onState((now, last) => {
  const isNew = last && now.decisions[0]?.id !== last.decisions[0]?.id;
  if (isNew && currentScreen() === "history") setTimeout(() => offset || listEntries(), LOGGED_WITHIN_MS);
});
