// The live views, and the verdict on the hand in them.

import { $, make, note, redraw } from "../parts/dom.js";
import { describe, entryOf, kindOf } from "../parts/entries.js";
import { onState, refresh, request, state } from "../parts/terminal.js";
import { SOURCES, listed } from "../parts/words.js";
import { isStale } from "./health.js";

const CAMERAS = { rgb: "Colour", ir: "Infrared" };
const STALE_MS = 1000;
const VERDICT_MS = 4000;
const CHECK_EVERY_MS = 150;
// Green is for a match alone.
const BOX_COLOURS = { match: "#3ddc74", no_match: "#ff4d4d", retry: "#ffbe2e", unusable: "#ffbe2e", usable: "#ffffff" };

const seenAt = { rgb: -Infinity, ir: -Infinity };
let view = {};
let decidedAt = -Infinity;

async function paint(camera, picture, colour) {
  const bytes = Uint8Array.from(atob(picture.jpeg), (letter) => letter.charCodeAt(0));
  const image = await createImageBitmap(new Blob([bytes]));
  const pen = Object.assign($(camera), { width: image.width, height: image.height }).getContext("2d");
  pen.drawImage(image, 0, 0);
  image.close();
  seenAt[camera] = performance.now();
  if (picture.corners) {
    const [a, b, c, d] = picture.corners;
    const towardsWrist = (share) => [0, 1].map((i) => (a[i] + b[i]) / 2 + share * (d[i] - a[i]));
    Object.assign(pen, { strokeStyle: colour, lineWidth: 3, lineJoin: "round" });
    pen.stroke(new Path2D(`M${a}L${b}L${c}L${d}Z M${towardsWrist(0)}L${towardsWrist(0.2)}`));
  }
}

// Shows the next pictures. False if there are none to wait for.
export async function watch() {
  if (!state || state.camera === false) return false;
  view = await request("view");
  const colour = BOX_COLOURS[view.decided?.event ?? (view.usable ? "usable" : "unusable")];
  await Promise.all(Object.keys(CAMERAS).map((camera) => view[camera] && paint(camera, view[camera], colour)));
  showCard();
  return true;
}

function noticeOn(camera) {
  const isOld = (which) => performance.now() - seenAt[which] > STALE_MS;
  if (isStale()) return "Not live: the terminal does not answer";
  if (!isOld(camera)) return "";
  if (view.guidance && !view.rgb) {
    return camera === "rgb" ? "The colour camera gives no picture" : "Not read while the colour camera is lost";
  }
  return isOld("rgb") ? "Waiting for a picture" : "The infrared camera gives no picture";
}

// A verdict outlasts its hand by a moment, but never stands under the next person's.
function verdict() {
  const [latest] = state.decisions;
  if (!latest || isStale() || latest.source === "upload") return null;
  const isAnotherHand = view.rgb?.corners && !state.enrolment;
  const lingers = !view.decided && !isAnotherHand && performance.now() - decidedAt < VERDICT_MS;
  return view.decided?.id === latest.id || lingers ? entryOf(latest) : null;
}

function showCard() {
  if (!state) return;
  if (view.decided) decidedAt = performance.now();
  for (const camera in CAMERAS) redraw(`${camera}-notice`, noticeOn(camera));
  const entry = verdict();
  const [word, tone] = entry ? kindOf(entry) : [];
  redraw("verdict", entry, () => (entry ? [`${word}: `, ...describe(entry)] : []));
  $("verdict").className = tone ?? "";
  redraw("guidance", isStale() ? "" : (view.guidance ?? ""));
}

function showSource({ origin, has_ir }) {
  $("ir-pane").hidden = !has_ir;
  for (const [camera, name] of Object.entries(CAMERAS)) redraw(`${camera}-caption`, listed([name, SOURCES[origin]]));
  const notes = [
    origin === "file" && "This is a recording, not the door.",
    !has_ir && "There is no infrared camera, so veins are not checked.",
  ];
  note("source-note", notes.filter(Boolean).join(" "), "quiet");
}

// What the access panel tells the reader to show.
function showIndicator(indicator) {
  $("indicator").hidden = !indicator;
  if (!indicator) return;
  redraw("indicator", indicator, ({ light, blinking, buzzer }) => {
    const dot = make("span", { className: "light" });
    dot.style.background = { off: "none", amber: "orange" }[light] ?? light;
    return ["Reader's light", dot, listed([light + (blinking ? ", blinking" : ""), buzzer && "buzzer on"])];
  });
}

function showSimulated(simulated) {
  $("simulated").hidden = !simulated;
  if (!simulated) return;
  redraw("hands", simulated.hands, (hands) =>
    [null, ...hands].map((hand) => {
      const onclick = () => request("simulate", hand === null ? {} : { hand }).then(refresh, refresh);
      return make("button", { value: hand ?? "", onclick }, hand ?? "None");
    }),
  );
  for (const button of $("hands").children) button.ariaPressed = button.value === `${simulated.showing ?? ""}`;
}

onState((now, before) => {
  if (now.camera === false) return;
  if (before && now.decisions[0]?.id !== before.decisions[0]?.id) decidedAt = performance.now();
  showSource(now.source);
  showIndicator(now.indicator);
  showSimulated(now.simulated);
});

setInterval(showCard, CHECK_EVERY_MS);
