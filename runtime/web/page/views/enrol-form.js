// The form that begins an enrolment: who, in which groups, and from the camera or from photos.

import { choose } from "../parts/dialog.js";
import { $, act, isolated, note, onSubmit, redraw } from "../parts/dom.js";
import { GroupPicker } from "../parts/group-picker.js";
import { showScreen } from "../parts/screens.js";
import { onState, request, state } from "../parts/terminal.js";
import { describePerson } from "../parts/words.js";
import { onOwnEnding, startCapture } from "./capture.js";
import { enrolFromPhotos } from "./photos.js";

const groups = new GroupPicker("enrol-groups");
let addingTo = null;

const usesPhotos = () => state?.camera === false || $("from-photos").checked;

export function addPalmTo(person) {
  showScreen("door");
  note("enrol-note", "");
  setPerson(person);
  $(usesPhotos() ? "photos" : "start").focus();
}

// Null for someone new.
function setPerson(person) {
  addingTo = person;
  $("adding").hidden = !person;
  $("name-label").hidden = $("name").disabled = $("enrol-groups").hidden = $("enrol-groups").disabled = Boolean(person);
  redraw("adding-name", person?.name ?? "");
}

function showMethod() {
  $("photo-fields").hidden = $("photo-fields").disabled = !usesPhotos();
  redraw("start", usesPhotos() ? "Enrol" : "Start");
  const veins = state.source?.has_ir ? " This door checks veins, so it needs the infrared photos too." : "";
  redraw("photo-hint", `Give several photos of the open palm. They are not kept.${veins}`);
}

function clear() {
  for (const id of ["name", "photos", "ir-photos"]) $(id).value = "";
  $("both-hands").checked = false;
  groups.reset();
  setPerson(null);
}

// Two people must never become one by sharing a name. Gives the person who is meant, or nothing.
async function askIfSame(namesakes) {
  const [person] = namesakes;
  if (namesakes.length > 1) throw new Error("Several people have this name. Add the palm from the right one's record.");
  const answer = await choose(
    [isolated(person.name), " is enrolled already"],
    `${describePerson(person)}. A palm that you add opens what their groups open, and the groups stay as they are.`,
    ["same", "The same person: add a palm"],
    ["another", "Another person"],
  );
  if (answer === "another") {
    note("enrol-note", "Give them a name that tells the two apart, such as with a middle name or department.", "warn");
    $("name").focus();
  }
  return answer === "same" ? person : null;
}

async function begin() {
  let person = addingTo;
  if (!person) {
    const { namesakes } = await request("search", { text: $("name").value });
    if (namesakes.length && !(person = await askIfSame(namesakes))) return;
  }
  const name = person?.name ?? $("name").value.trim();
  const who = person ? { id: person.id } : { name, groups: groups.chosen };
  const details = { ...who, both_hands: $("both-hands").checked };
  if (usesPhotos()) {
    await enrolFromPhotos(name, details);
    clear();
    $("name").focus();
  } else {
    await startCapture(name, details);
  }
}

onSubmit("enrol", () => act($("start"), "enrol-note", begin));
$("method").onchange = showMethod;
$("someone-else").onclick = () => {
  setPerson(null);
  $("name").focus();
};

// After a mishap the form stays filled in, since the same person is still waiting.
onOwnEnding((outcome) => {
  if (!["saved", "cancelled"].includes(outcome)) return;
  const hadFocus = document.activeElement === $("start");
  clear();
  if (hadFocus) $("name").focus();
});

onState((now, before) => {
  if (JSON.stringify(now.admits) !== JSON.stringify(before?.admits)) groups.follow(now.admits);
  showMethod();
});
