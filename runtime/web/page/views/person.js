// One person: their record, their palms, and removing either.

import { choose, mayDiscard } from "../parts/dialog.js";
import { $, act, buttonFor, isolated, make, markCurrent, note, onSubmit, redraw } from "../parts/dom.js";
import { change, latestOnly, refresh, state } from "../parts/terminal.js";
import { counted, listed } from "../parts/words.js";
import { addPalmTo } from "./enrol-form.js";
import { showHistoryOf } from "./history.js";
import * as form from "./record-form.js";

const load = latestOnly();
let person = null;
let wantedId = null;

export const openPersonId = () => person?.id;

const mayLeave = async () => !person || $("record").hidden || !form.hasChanges() || mayDiscard();

export async function openPerson(id) {
  if (id === person?.id) return $("person-title").focus();
  if (!(await mayLeave())) return;
  note("people-note", "");
  wantedId = id;
  await reloadPerson();
}

export async function reloadPerson() {
  if (!wantedId) return;
  const isOpening = wantedId !== person?.id;
  const answer = await load("person", { id: wantedId }).catch((error) => {
    if (isOpening) stayOnList(error.message);
  });
  if (!answer || !wantedId) return;
  if (!isOpening) show(answer.person, form.follow);
  else if (!answer.person) stayOnList("That person has just been removed.");
  else {
    show(answer.person, form.fill);
    note("record-note", "");
    markCurrent($("people"), person.id);
    $("person-title").focus();
  }
}

function stayOnList(reason) {
  wantedId = person?.id;
  note("people-note", reason);
}

// With no record, they have been removed.
function show(record, updateForm) {
  $("person").hidden = false;
  $("record").hidden = $("person-more").hidden = !record;
  $("person-gone").hidden = Boolean(record);
  if (!record) return;
  person = record;
  redraw("person-title", person.name);
  redraw("palms", person.palm_records, (palms) => palms.map(palmRow));
  updateForm(person);
}

function close() {
  const id = person?.id;
  person = wantedId = null;
  $("person").hidden = true;
  markCurrent($("people"), null);
  (buttonFor("people", id) ?? $("search")).focus();
}

function palmRow(palm, place) {
  const name = `Palm ${place + 1}`;
  const enrolled = new Date(1000 * palm.enrolled).toLocaleString("sv", { timeZone: state.time_zone ?? undefined });
  const details = listed([counted(palm.samples, "sample"), palm.has_veins ? "print and veins" : "print only", enrolled]);
  const button = make("button", { className: "bad", value: palm.id, ariaLabel: `Remove ${name}` }, "Remove");
  button.onclick = () => act(button, "record-note", () => removePalm(palm.id, name.toLowerCase()));
  return make("li", {}, make("div", { className: "grow" }, name, make("p", { className: "quiet" }, details)), button);
}

async function removePalm(palm, which) {
  const { id, name, palms } = person;
  const consequence = palms > 1 ? "Their other palms go on working." : "It is their only one, so no door will open for them.";
  if (!(await choose([`Remove ${which} of `, isolated(name), "?"], consequence, ["remove", "Remove", "bad"]))) return;
  const answer = await change("remove_palm", { id, palm });
  if (id !== person?.id) return;
  show(answer.person, form.follow);
  note("record-note", "The palm was removed.", "good");
  $("add-palm").focus();
}

async function removePerson() {
  const { id, name } = person;
  const consequence = "Their record and palms are erased, for every door that shares this gallery.";
  if (!(await choose(["Remove ", isolated(name), "?"], consequence, ["remove", "Remove", "bad"]))) return;
  await change("remove", { id });
  close();
  note("people-note", `Removed ${name}.`, "good");
  $("search").focus();
  await refresh();
}

async function save() {
  if (!form.hasChanges()) return note("record-note", "There is nothing to save.", "quiet");
  const { id } = person;
  const changes = form.changes();
  const answer = await change("change", { id, ...changes }).catch((error) => {
    if (id === person?.id) form.acknowledge(error.conflict);
    throw error;
  });
  if (id !== person?.id) return;
  show(answer.person, form.fill);
  note("record-note", "Saved.", "good");
}

onSubmit("record", () => act($("save-record"), "record-note", save));
$("remove").onclick = () => act($("remove"), "record-note", removePerson);
$("add-palm").onclick = () => addPalmTo(person);
$("person-history").onclick = () => showHistoryOf(person);
$("close-person").onclick = async () => (await mayLeave()) && close();
