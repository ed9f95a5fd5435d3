// A tick for each group, and a box for a new one.
// It keeps only what the operator changed, so everything else follows the gallery while they type.

import { $, isolated, make, note } from "./dom.js";
import { latestOnly, onChange } from "./terminal.js";

const pickers = [];
const askForGroups = latestOnly();
let known = [];

const likeness = (group) => group.normalize("NFKC").toLowerCase().replace(/\s/g, "");

export class GroupPicker {
  #base = [];
  #changes = new Map();
  #rows = new Map();
  #ticks = make("div", { className: "ticks" });
  #input = make("input", { className: "new-group", placeholder: "A new group", ariaLabel: "A new group", dir: "auto" });
  #hint;

  constructor(id) {
    this.#hint = make("p", { id: `${id}-hint`, className: "note", role: "status" });
    const add = make("button", { type: "button", ariaLabel: "Add the new group", onclick: () => this.#add() }, "Add");
    const entry = make("div", { className: "row" }, this.#input, add);
    $(id).append(make("legend", {}, "Groups"), this.#ticks, entry, this.#hint);
    this.#input.oninput = () => this.draw();
    this.#input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing || !this.#typed) return;
      event.preventDefault();
      this.#add();
    };
    pickers.push(this);
  }

  // The groups that are ticked unless the operator says otherwise.
  follow(base) {
    this.#base = base;
    this.draw();
  }

  reset() {
    this.#changes.clear();
    this.#input.value = "";
    this.draw();
  }

  get join() {
    return [...this.#changed(true), this.#typed].filter(Boolean);
  }

  get leave() {
    return this.#changed(false).filter((group) => group !== this.#typed);
  }

  get chosen() {
    return [...new Set([...this.#base, ...this.join])].filter((group) => !this.leave.includes(group));
  }

  draw() {
    const groups = new Set([...known, ...this.#base, ...this.#changes.keys()]);
    for (const [group, row] of this.#rows) {
      if (groups.has(group)) continue;
      row.remove();
      this.#rows.delete(group);
    }
    for (const group of groups) {
      if (!this.#rows.has(group)) this.#rows.set(group, this.#ticks.appendChild(this.#row(group)));
      this.#rows.get(group).control.checked = this.#changes.get(group) ?? this.#base.includes(group);
    }
    const doubt = this.#doubt(groups);
    this.#input.setCustomValidity(doubt);
    note(this.#hint.id, doubt, "warn");
  }

  get #typed() {
    return this.#input.value.trim().normalize("NFC");
  }

  #changed(ticked) {
    return [...this.#changes.keys()].filter((group) => this.#changes.get(group) === ticked);
  }

  #doubt(groups) {
    if (!this.#typed || groups.has(this.#typed)) return "";
    if (/[,;|]/.test(this.#typed)) return "Add one group at a time, with no commas.";
    const twin = [...groups].find((group) => likeness(group) === likeness(this.#typed));
    return twin ? `There is a group “${twin}” already. Tick that one, or choose a different name.` : "";
  }

  #add() {
    if (this.#typed && this.#input.validity.valid) {
      this.#changes.set(this.#typed, true);
      this.#input.value = "";
      this.draw();
    }
    this.#input.focus();
  }

  #row(group) {
    const box = make("input", { type: "checkbox", value: group });
    box.onchange = () => {
      if (box.checked === this.#base.includes(group)) this.#changes.delete(group);
      else this.#changes.set(group, box.checked);
    };
    return make("label", { className: "choice" }, box, isolated(group));
  }
}

onChange(async () => {
  known = (await askForGroups("hours", {}).catch(() => null))?.groups.map(({ group }) => group) ?? known;
  for (const picker of pickers) picker.draw();
});
