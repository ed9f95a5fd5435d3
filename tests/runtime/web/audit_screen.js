// Runs in the page. Lists what spills out of its card, is too faint or too small, or has no name.

const [leastTarget] = arguments;
const faults = new Set();
const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
const pixels = new Map();

function pixel(colour) {
  if (!pixels.has(colour)) {
    pen.clearRect(0, 0, 1, 1);
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    pixels.set(colour, [...pen.getImageData(0, 0, 1, 1).data]);
  }
  return pixels.get(colour);
}

function luminance(colour) {
  const [r, g, b] = pixel(colour).map((level) => level / 255).map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}

function contrast(colour, part) {
  while (!pixel(getComputedStyle(part).backgroundColor)[3]) part = part.parentElement;
  const ratio = luminance(colour) / luminance(getComputedStyle(part).backgroundColor);
  return Math.max(ratio, 1 / ratio);
}

function check(part) {
  const fault = (what) => faults.add(`${part.outerHTML.slice(0, 80)} ${what}`);
  const [box, style] = [part.getBoundingClientRect(), getComputedStyle(part)];
  const card = part.parentElement.closest(".card") ?? document.documentElement;
  if (box.right > card.getBoundingClientRect().right + 0.5) fault("spills");
  const hasText = [...part.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  if (hasText && !part.disabled && contrast(style.color, part) < 4.5) fault("is faint");
  if (!part.matches("button, input, select")) return;
  const target = (part.closest(".choice") ?? part).getBoundingClientRect();
  if (Math.min(target.width, target.height) < leastTarget) fault("is small");
  if (!(part.labels.length || part.ariaLabel || part.textContent)) fault("has no name");
  if (part.matches("input:not([type])") && contrast(style.borderTopColor, part) < 3) fault("has a faint edge");
}

const screens = [...document.querySelectorAll(".screen")];
const dark = [...document.styleSheets[0].cssRules].find((rule) => rule.conditionText?.includes("dark"));
const usual = dark.conditionText;
for (const scheme of ["all", "not all"]) {
  dark.media.mediaText = scheme;
  for (const screen of screens) {
    for (const other of screens) other.hidden = other !== screen;
    [...document.body.querySelectorAll("*")].filter((part) => part.checkVisibility()).forEach(check);
  }
}
dark.media.mediaText = usual;
return [...faults];
