// Enrolment from photos, which are stored at once or not at all.

import { $, note } from "../parts/dom.js";
import { NoAnswer, request } from "../parts/terminal.js";
import { counted } from "../parts/words.js";

// The terminal counts the photos, and the operator knows them by name.
const named = (text, files) => text.replace(/\bphoto (\d+)/gi, (words, place) => files[place - 1]?.name ?? words);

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
    if (!(error instanceof NoAnswer)) throw new Error(`${named(error.message, photos)} Nothing was stored.`);
    throw new Error(`The terminal did not answer, so the palm may be stored. Look up ${name} under People before you try again.`);
  });
  const omitted = left_out.map((text) => ` Left out: ${named(text.replace(/\(\w+: /, "("), photos)}.`).join("");
  note("enrol-note", `Enrolled ${person.name}. The palm is stored.${omitted}`, omitted ? "warn" : "good");
}
