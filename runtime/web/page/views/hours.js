// Each group's hours and holidays, and the form that changes them.

import { mayDiscard } from "../parts/dialog.js";
import { $, act, buttonFor, isolated, make, markCurrent, note, onSubmit, redraw } from "../parts/dom.js";
import { whileShown } from "../parts/screens.js";
import { change, latestOnly } from "../parts/terminal.js";
import { ANY_TIME, DAYS, describeWeek, hoursOf, isAnyTime, periodsOf } from "../parts/week.js";
import { capital, counted, listed, sentence } from "../parts/words.js";

const OFFICE_HOURS = { days: DAYS.slice(0, 5), start: "08:00", end: "18:00" };

const load = latestOnly();
let schedules = [];
// The schedule as the form was filled from it, and what the form then read.
let opened = null;
let untouched = "";

const stored = () => schedules.find(({ group }) => group === opened?.group);
const hasChanges = () => Boolean(opened) && JSON.stringify(readForm()) !== untouched;

function removable(label, addId, ...fields) {
  const row = make("li", {}, ...fields);
  const onclick = () => {
    row.remove();
    $(addId).focus();
  };
  row.append(make("button", { type: "button", ariaLabel: label, onclick }, "Remove"));
  return row;
}

function periodRow({ days, start, end }) {
  const tick = (day) => make("input", { type: "checkbox", value: day, checked: days.includes(day) });
  const ticks = DAYS.map((day) => make("label", { className: "choice" }, tick(day), capital(day)));
  const time = (label, value) => make("label", {}, label, make("input", { type: "time", required: true, value }));
  const week = make("div", { className: "ticks", role: "group", ariaLabel: "Days" }, ...ticks);
  return removable("Remove these hours", "add-span", week, time("From", start), time("Until", end));
}

function holidayRow(value) {
  const day = make("input", { type: "date", required: true, ariaLabel: "Holiday", value });
  return removable("Remove this holiday", "add-holiday", day);
}

function readForm() {
  const values = (parent, selector) => [...parent.querySelectorAll(selector)].map((input) => input.value);
  const periods = [...$("spans").children].map((row) => {
    const [start, end] = values(row, "[type=time]");
    return { days: values(row, ":checked"), start, end };
  });
  return { periods: $("any-time").checked ? null : periods, holidays: values($("holidays"), "input") };
}

function showWeek() {
  $("week").hidden = $("week").disabled = $("any-time").checked;
}

function fill(schedule) {
  const periods = periodsOf(schedule.hours);
  $("any-time").checked = isAnyTime(periods);
  $("spans").replaceChildren(...(isAnyTime(periods) ? [OFFICE_HOURS] : periods).map(periodRow));
  $("holidays").replaceChildren(...schedule.holidays.map(holidayRow));
  showWeek();
  opened = schedule;
  untouched = JSON.stringify(readForm());
  redraw("schedule-title", schedule.group);
  showStored(schedule);
}

function showStored({ hours, holidays }) {
  redraw("stored-schedule", `Now: ${listed([describeWeek(hours), holidays.length && `closed ${holidays.join(", ")}`])}`);
}

// Null closes the form.
async function open(group) {
  if (hasChanges() && !(await mayDiscard())) return;
  const last = opened?.group;
  const schedule = schedules.find((each) => each.group === group);
  $("schedule").hidden = !schedule;
  markCurrent($("schedules"), group);
  note("schedule-note", "");
  if (schedule) fill(schedule);
  else opened = null;
  (schedule ? $("schedule-title") : buttonFor("schedules", last))?.focus();
}

function scheduleRow({ group, hours, holidays }) {
  const summary = listed([describeWeek(hours), holidays.length && counted(holidays.length, "holiday")]);
  const properties = { className: "entry", value: group, onclick: () => open(group) };
  return make("li", {}, make("button", properties, isolated(group), make("span", { className: "quiet" }, summary)));
}

async function listSchedules() {
  const answer = await load("hours", {}).catch((error) => note("hours-note", error.message));
  if (!answer) return;
  schedules = answer.groups;
  note("hours-note", answer.clock_doubt ? `People with dates or hours are refused. ${sentence(answer.clock_doubt)}` : "");
  redraw("schedules", schedules, () => schedules.map(scheduleRow));
  markCurrent($("schedules"), opened?.group);
  if (!stored()) return;
  showStored(stored());
  if (stored().version !== opened.version && !hasChanges()) fill(stored());
}

async function save() {
  const { group, version } = opened;
  const { periods, holidays } = readForm();
  if (periods?.some(({ days }) => !days.length)) throw new Error("Tick at least one day for each set of hours.");
  if (periods?.some(({ start, end }) => start === end && end !== "00:00")) {
    throw new Error("Hours must end at another time than they begin. For all day, give 00:00 to 00:00.");
  }
  const hours = periods?.map(hoursOf) ?? ANY_TIME;
  const saved = await change("set_hours", { group, version, hours, holidays }).catch((error) => {
    // The operator is told, and sees the colleague's hours above their own, so saving again may overrule them.
    if (group === opened?.group) opened = { ...opened, ...error.conflict };
    throw error;
  });
  if (group !== opened?.group) return;
  fill(saved);
  note("schedule-note", "Saved.", "good");
  $("save-schedule").focus();
}

onSubmit("schedule", () => act($("save-schedule"), "schedule-note", save));
$("any-time").onchange = showWeek;
$("add-span").onclick = () => $("spans").appendChild(periodRow(OFFICE_HOURS)).querySelector("input").focus();
$("add-holiday").onclick = () => $("holidays").appendChild(holidayRow("")).querySelector("input").focus();
$("close-schedule").onclick = () => open(null);
whileShown("hours", listSchedules);
