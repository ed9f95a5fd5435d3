// The terminal's codes and times, in plain words.

export const DECISIONS = { match: ["Match", "good"], no_match: ["Refused", "bad"], retry: ["Retry", "warn"] };

export const CHANGES = {
  enrol: "A palm was enrolled",
  add: "Added, with no palm yet",
  rename: "Renamed",
  groups: "Groups changed",
  change: "Record changed",
  remove: "Removed",
  remove_palm: "A palm was removed",
  update: "A palm moved to the new model",
  model: "The model was changed",
  hours: "A group's hours were changed",
  clock: "The clock or time zone was set",
  retention: "How long history is kept was changed",
  rekey: "The gallery got a new key",
  restore: "The gallery was restored",
  unreadable: "This entry was altered or damaged",
};

export const REASONS = {
  unknown_palm: "Unknown palm",
  not_enrolled: "Nobody is enrolled under the name given",
  ambiguous: "Matches two people",
  veins_required: "Infrared is missing, at this door or from their enrolment",
  not_in_group: "Not in a group that this door admits",
  removed: "Removed from another copy of this gallery",
  suspended: "Suspended",
  not_yet_valid: "Their first day has not come",
  expired: "Their last day has passed",
  outside_hours: "Outside their hours",
  holiday: "Not admitted on a holiday",
  clock_untrusted: "Limited by dates or hours, and this terminal's clock cannot be trusted",
  no_palm: "No palm was seen",
  too_far: "The hand was too far away",
  too_close: "The hand was too close",
  cut_off: "The hand was partly out of view",
  blurred: "The hand was moving",
  too_dark: "It was too dark",
  too_bright: "It was too bright",
  back_of_hand: "The back of the hand was shown",
  hand_closed: "The hand was closed",
  covered: "The palm was gloved, covered or heavily marked",
  dirty_glass: "The window of the camera was dirty",
  no_veins: "The infrared camera did not see the palm",
  ir_is_copy: "The infrared source showed a colour picture",
  too_brief: "The hand left too soon",
  throttled: "Too many failed attempts",
  camera_lost: "The camera gave no picture",
  too_late: "The decision came too late",
  error: "Recognition failed",
};

export const SOURCES = { file: "recording", simulated: "simulated", upload: "uploaded photo" };

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/[^.?!]$/u, "$&.");
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const listed = (parts) => parts.filter(Boolean).join(" · ");

// The terminal gives ISO text in the site's time zone, which is shown as it is wherever the browser stands.
export const moment = (iso) => iso.slice(0, 19).replace("T", " ");

export function describePerson(person) {
  return listed([
    person.ref && `ref. ${person.ref}`,
    counted(person.palms, "palm") + (person.has_veins || !person.palms ? "" : ", no infrared"),
    person.groups.join(", "),
    person.valid_from && `from ${moment(person.valid_from)}`,
    person.valid_until && `until ${moment(person.valid_until)}`,
  ]);
}
