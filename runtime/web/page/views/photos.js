// Enrolment from photos, which are stored at once or not at all.

import { $, note } from "../parts/dom.js";
import { request, state } from "../parts/terminal.js";
import { counted } from "../parts/words.js";

// The terminal counts the photos and gives a problem's code. The operator knows them by name, and needs no code.
function reworded(text, photos) {
  const nameOf = (words, place) => photos[place - 1]?.name ?? words;
  return text.replace(/\([a-z_]+: /g, "(").replace(/\bphoto (\d+)/gi, nameOf);
}

export async function enrolFromPhotos(name, { id, groups, both_hands }) {
  const [photos, infrared] = [[...$("photos").files], [...$("ir-photos").files]];
  if (infrared.length && infrared.length !== photos.length) {
    throw new Error(`Give an infrared photo for each of the ${counted(photos.length, "photo")}, or none.`);
  }
  const form = new FormData();
  const parts = { name: [id ?? name], add_palm: [Boolean(id)], both_hands: [both_hands], group: groups ?? [] };
  for (const [key, values] of Object.entries({ ...parts, photo: photos, ir: infrared })) {
    for (const value of values) form.append(key, value);
  }
  note("enrol-note", "Reading the photos…", "quiet");
  const { person, left_out } = await request("photos/enrol", form).catch((error) => {
    if (error.status < 500) throw new Error(`${reworded(error.message, photos)} Nothing was stored.`);
    // The failure may have come after the palm was stored.
    throw new Error(`${error.message} Look up ${name} under People before you try again: the palm may be stored.`);
  });
  const warnings = left_out.map((text) => `Left out: ${reworded(text, photos)}.`);
  if (state.source.has_ir && !person.has_veins) warnings.push("It has no veins, which this door checks.");
  const message = [`Enrolled ${person.name}. The palm is stored.`, ...warnings].join(" ");
  note("enrol-note", message, warnings.length ? "warn" : "good");
}
