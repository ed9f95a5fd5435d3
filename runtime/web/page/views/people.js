// The list of people, and its search.

import { $, isolated, make, markCurrent, note, redraw } from "../parts/dom.js";
import { pager } from "../parts/pager.js";
import { whileShown } from "../parts/screens.js";
import { latestOnly, state } from "../parts/terminal.js";
import { describePerson, listed, number } from "../parts/words.js";
import { openPerson, openPersonId, reloadPerson } from "./person.js";

const TYPING_MS = 120;

const search = latestOnly();
const showPosition = pager("people-pager", ["Previous", "Next"], listPeople);
let offset = 0;
let typing;
let failure;

function personRow(person) {
  const barred = state.admits.length && !person.groups.some((group) => state.admits.includes(group));
  const warning = listed([person.suspended && "Suspended", barred && "Not admitted at this door"]);
  const button = make(
    "button",
    { className: "entry", value: person.id, onclick: () => openPerson(person.id) },
    isolated(person.name),
    make("span", { className: "quiet" }, describePerson(person)),
    warning && make("span", { className: "quiet warn" }, warning),
  );
  return make("li", {}, button);
}

async function listPeople(wanted = offset) {
  const list = await search("search", { text: $("search").value, offset: wanted }).catch((error) => {
    note("people-note", (failure = error.message));
  });
  if (!list || !state) return;
  if ($("people-note").textContent === failure) note("people-note", "");
  const { people, found, total } = list;
  offset = list.offset;
  redraw("people", [people, state.admits], () => people.map(personRow));
  markCurrent($("people"), openPersonId());
  const ending = ` of ${number(found)}${found < total ? ` found, among ${number(total)}` : ""}`;
  showPosition(list, people.length, offset + people.length < found, ending);
}

$("search").oninput = () => {
  clearTimeout(typing);
  note("people-note", "");
  offset = 0;
  typing = setTimeout(listPeople, TYPING_MS);
};

whileShown("people", () => Promise.all([listPeople(), reloadPerson()]));
