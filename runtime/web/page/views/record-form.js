// The fields of a person's record. One that the operator has not touched follows the gallery.

import { $ } from "../parts/dom.js";
import { GroupPicker } from "../parts/group-picker.js";

function input(id, property = "value") {
  const read = () => (property === "value" ? $(id).value.trim() || null : $(id)[property]);
  return { read, write: (value) => ($(id)[property] = value ?? ""), isHalfTyped: () => false };
}

function moment(key) {
  const [day, time] = [$(`${key}-day`), $(`${key}-time`)];
  // A time with no day must not pass for "no limit".
  time.oninput = () => (day.required = Boolean(time.value));
  return {
    read: () => (day.value ? [day.value, time.value].filter(Boolean).join("T") : null),
    write(value) {
      [day.value, time.value = ""] = (value ?? "").split("T");
      time.oninput();
    },
    isHalfTyped: () => !(day.validity.valid && time.validity.valid),
  };
}

const FIELDS = {
  name: input("record-name"),
  ref: input("record-ref"),
  card: input("record-card"),
  valid_from: moment("valid_from"),
  valid_until: moment("valid_until"),
  suspended: input("record-suspended", "checked"),
};

const groups = new GroupPicker("record-groups");
// Each field as it was when the operator last had it untouched.
let was = {};

const isTouched = (key) => FIELDS[key].read() !== was[key] || FIELDS[key].isHalfTyped();

export function fill(person) {
  for (const [key, field] of Object.entries(FIELDS)) field.write((was[key] = person[key]));
  groups.reset();
  groups.follow(person.groups);
}

export function follow(person) {
  for (const [key, field] of Object.entries(FIELDS)) {
    if (!isTouched(key) && was[key] !== person[key]) field.write((was[key] = person[key]));
  }
  groups.follow(person.groups);
}

// Once the operator has been told of a colleague's change to a field, saving again overrules it.
export const acknowledge = (stored) => Object.assign(was, stored);

export function changes() {
  const keys = Object.keys(FIELDS).filter(isTouched);
  const pick = (read) => Object.fromEntries(keys.map((key) => [key, read(key)]));
  return { set: pick((key) => FIELDS[key].read()), was: pick((key) => was[key]), join: groups.join, leave: groups.leave };
}

export const hasChanges = () => Object.values(changes()).some((part) => Object.keys(part).length);
