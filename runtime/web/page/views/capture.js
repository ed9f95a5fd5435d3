// An enrolment at the camera, this operator's or a colleague's. Only the terminal says how one has ended.

import { choose } from "../parts/dialog.js";
import { $, act, isolated, note, redraw } from "../parts/dom.js";
import { NoAnswer, onState, refresh, request, state } from "../parts/terminal.js";
import { sentence } from "../parts/words.js";

const NOTHING = "Nothing was stored.";

// Both outlive a reload, so that an enrolment is still this tab's afterwards.
const operator = sessionStorage.getItem("operator") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
let followed = JSON.parse(sessionStorage.getItem("enrolment"));
sessionStorage.setItem("operator", operator);

let isAsking = false;
let endedId = null;
let afterOwn = () => {};

// `listener` gets the outcome of each enrolment that this operator began.
export const onOwnEnding = (listener) => (afterOwn = listener);

export async function startCapture(name, details) {
  const { enrolment } = await request("enrol", { ...details, operator });
  follow({ id: enrolment, name, isOwn: true });
  await refresh();
}

function follow(enrolment) {
  followed = enrolment;
  sessionStorage.setItem("enrolment", JSON.stringify(followed));
}

function describeEnding({ name }, { outcome, reason, operator: by }) {
  const byColleague = by !== undefined && by !== operator;
  const whose = `enrolment of ${name}`;
  return {
    saved: () => `${byColleague ? `A colleague saved the ${whose}` : `Enrolled ${name}`}. The palm is stored.`,
    cancelled: () => `${byColleague ? `A colleague cancelled the ${whose}` : `The ${whose} was cancelled`}. ${NOTHING}`,
    timed_out: () => `The time ran out for the ${whose}. ${NOTHING}`,
    refused: () => `${name} was not enrolled. ${sentence(reason)} ${NOTHING}`,
    lost: () => `The terminal restarted during the ${whose}. ${NOTHING}`,
  }[outcome]();
}

function report(enrolment, ending) {
  if (ending.outcome === "running" || enrolment.id !== followed?.id) return;
  follow(null);
  endedId = enrolment.id;
  const tone = { saved: "good", refused: "bad" }[ending.outcome] ?? "warn";
  note("enrol-note", describeEnding(enrolment, ending), tone);
  if (enrolment.isOwn) afterOwn(ending.outcome);
}

async function askHowItEnded(enrolment) {
  if (isAsking) return;
  isAsking = true;
  const ending = await request("outcome", { enrolment: enrolment.id }).catch(() => null);
  isAsking = false;
  if (ending) report(enrolment, ending);
}

function confirmForColleague(action, name) {
  const consequence = {
    save: "Save only if you saw that it was this person's hand.",
    cancel: "The samples that they have taken are lost.",
  }[action];
  const [verb, label] = action === "save" ? ["Save", "Save it"] : ["Cancel", "Cancel it"];
  return choose([`${verb} a colleague's enrolment of `, isolated(name), "?"], consequence, [action, label, "bad"]);
}

async function end(action) {
  const { id, name, operator: owner } = state.enrolment;
  if (owner !== operator && !(await confirmForColleague(action, name))) return;
  const ending = await request(action, { enrolment: id, operator }).catch((error) => {
    if (!(error instanceof NoAnswer)) throw error;
    if (followed?.id === id) note("enrol-note", "The terminal did not answer. Once it does, this says what happened.", "warn");
    return null;
  });
  if (ending && followed?.id === id) report(followed, ending);
  await refresh();
}

function showProgress(now, isOwn) {
  $("colleague").hidden = isOwn;
  $("known").hidden = !now.known;
  redraw("applicant-name", now.name);
  redraw("applicant-groups", now.groups.join(", "));
  Object.assign($("samples"), { max: now.wanted, value: now.samples });
  redraw("step", now.ready ? "Done. Save only if that was this person's hand." : now.guidance);
  const owner = now.turned_away?.name ?? "someone else";
  note("turned-away", now.turned_away ? `A hand was turned away: it is enrolled as ${owner}.` : "");
  redraw("countdown", `${now.seconds_left} s left`);
  $("save").disabled = !now.ready;
}

onState(({ enrolment }) => {
  // A state that was on its way during the ending still holds the enrolment.
  const now = enrolment?.id === endedId ? null : enrolment;
  const isOwn = now?.operator === operator;
  const hadFocus = $("applicant").contains(document.activeElement);
  if (followed && followed.id !== now?.id) askHowItEnded(followed);
  else if (now && !followed) follow({ id: now.id, name: now.name, isOwn });
  const begins = isOwn && !$("enrol").hidden;
  $("applicant").hidden = !now;
  $("enrol").hidden = isOwn;
  if (now) showProgress(now, isOwn);
  if (begins) note("enrol-note", "");
  // The focus goes to the panel and not to Save, so that an Enter that is still held down saves nothing.
  if (begins) $("applicant").focus();
  else if (!now && hadFocus) $($("adding").hidden ? "name" : "start").focus();
  else if (now?.ready && isOwn && document.activeElement === $("applicant")) $("save").focus();
});

for (const action of ["save", "cancel"]) $(action).onclick = () => act($(action), "enrol-note", () => end(action));
