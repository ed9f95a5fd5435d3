// Text reaches the page only as text nodes, and the server's policy makes the browser refuse anything else.

const STATE_EVERY_MS = 500;
const BLANK_AFTER_MS = 1000;
const OUTCOMES = { match: ["Match", "good"], no_match: ["Refused", "bad"], retry: ["Retry", "warn"] };
const REASONS = {
  unknown_palm: "Unknown palm",
  veins_required: "Infrared is missing, at this door or from their enrolment",
  not_in_group: "Not in a group that this door admits",
  removed: "Removed from another copy of this gallery",
  suspended: "Suspended",
  not_yet_valid: "Not valid yet",
  expired: "No longer valid",
  outside_hours: "Outside their hours",
  holiday: "Not admitted on a holiday",
  clock_untrusted: "Limited by dates or hours, and this terminal's clock cannot be trusted",
  ambiguous: "Matches two people",
};

const $ = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

let token = sessionStorage.getItem("token");
let state = null;
let knownGroups = [];
const drawn = new Map();
const seenAt = { rgb: 0, ir: 0 };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves an unchanged part alone, so that focus, selection and screen readers are not disturbed.
function redraw(id, data, children) {
  const key = JSON.stringify(data);
  if (drawn.get(id) !== key) $(id).replaceChildren(...(children ? children(data) : [data]));
  drawn.set(id, key);
}

function note(id, text, tone = "bad") {
  Object.assign($(id), { textContent: text, className: `note ${tone}` });
}

async function ask(path, body) {
  const sent = token;
  const response = await fetch(`api/${path}`, {
    headers: { Authorization: `Bearer ${encodeURI(sent)}` },
    ...(body ? { method: "POST", body: JSON.stringify(body) } : { signal: AbortSignal.timeout(5000) }),
  }).catch(() => Promise.reject(new Error("The terminal does not answer")));
  if (response.status === 401 && sent === token) useToken(null, "That token is not this terminal's.");
  const answer = await response.json();
  if (!response.ok) throw new Error(sentence(answer.error));
  return answer;
}

async function act(button, noteId, action) {
  note(noteId, "");
  button.disabled = true;
  await action().catch((error) => note(noteId, error.message));
  button.disabled = false;
  await refresh();
}

// Signing in. The token stays in this tab: a link's fragment is never sent, and is taken out of the address.

function useToken(value, complaint = "") {
  token = value;
  if (token) sessionStorage.setItem("token", token);
  else sessionStorage.removeItem("token");
  $("sign-in").hidden = Boolean(token);
  if (!token) {
    document.querySelector("main").hidden = true;
    $("dialog").close();
    showStatus("", "");
  }
  note("sign-in-error", complaint);
}

function takeTokenFromLink() {
  useToken(location.hash.match(/^#token=(.+)/)?.[1] ?? token);
  history.replaceState(null, "", location.pathname);
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  useToken($("token").value.trim());
  event.target.reset();
};

// Cameras

async function paint(camera, picture, usable) {
  const canvas = $(camera);
  const pen = canvas.getContext("2d");
  if (!picture) {
    if (performance.now() - seenAt[camera] < BLANK_AFTER_MS) return;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    Object.assign(pen, { fillStyle: "#aaa", font: "24px system-ui", textAlign: "center" });
    pen.fillText("No picture", canvas.width / 2, canvas.height / 2);
    return;
  }
  const bytes = Uint8Array.from(atob(picture.jpeg), (letter) => letter.charCodeAt(0));
  const image = await createImageBitmap(new Blob([bytes]));
  Object.assign(canvas, { width: image.width, height: image.height });
  pen.drawImage(image, 0, 0);
  image.close();
  seenAt[camera] = performance.now();
  if (picture.corners) {
    const [a, b, c, d] = picture.corners;
    const towardsWrist = (share) => [0, 1].map((i) => (a[i] + b[i]) / 2 + share * (d[i] - a[i]));
    Object.assign(pen, { strokeStyle: usable ? "#3ddc74" : "#ffbe2e", lineWidth: 3, lineJoin: "round" });
    pen.stroke(new Path2D(`M${a}L${b}L${c}L${d}Z M${towardsWrist(0)}L${towardsWrist(0.2)}`));
  }
}

async function watch() {
  const view = await ask("view").catch(() => pause(STATE_EVERY_MS).then(() => ({})));
  await Promise.all(["rgb", "ir"].map((camera) => paint(camera, view[camera], view.usable)));
  redraw("guidance", view.guidance ?? "");
}

function showSimulated(simulated) {
  $("simulated").hidden = !simulated;
  if (!simulated) return;
  redraw("hands", simulated.hands, (hands) =>
    [null, ...hands].map((hand) => {
      const onclick = () => ask("simulate", hand === null ? {} : { hand }).then(refresh, refresh);
      return make("button", { value: hand ?? "", onclick }, hand ?? "None");
    }),
  );
  for (const button of $("hands").children) button.ariaPressed = button.value === `${simulated.showing ?? ""}`;
}

// State

function showStatus(text, tone) {
  redraw("status", text);
  $("status").className = `badge ${tone}`;
}

function decisionRow({ event, name, refused, reason, advice, score, time }) {
  const [word, tone] = OUTCOMES[event];
  const text = event === "match" ? (name ?? "Someone since removed") : (advice ?? REASONS[reason] ?? reason);
  return make(
    "li",
    { title: score === null ? "" : `Score ${score.toFixed(3)}` },
    make("span", { className: `badge ${tone}` }, word),
    make("span", { className: "grow" }, ...(refused ? [make("bdi", {}, refused), ": "] : []), make("bdi", {}, text)),
    make("time", { className: "quiet" }, new Date(time).toLocaleTimeString([], { hourCycle: "h23" })),
  );
}

function stageRow([stage, times]) {
  const max = state.budget_ms;
  return make(
    "tr",
    {},
    make("td", {}, stage),
    make("td", {}, make("meter", { max, low: 0.8 * max, high: 0.999 * max, optimum: 0, value: times[1] })),
    ...times.map((ms) => make("td", { className: ms > max ? "bad" : "" }, ms.toFixed(1))),
  );
}

function outageWarning(minutes) {
  const left = minutes < 120 ? counted(minutes, "minute") : counted(Math.floor(minutes / 60), "hour");
  return `The gallery's server cannot be reached, so removals do not arrive. In ${left} this door admits nobody.`;
}

async function refresh() {
  const before = state;
  try {
    state = await ask("state");
  } catch {
    if (token) showStatus("No connection", "bad");
    return;
  }
  document.querySelector("main").hidden = false;
  document.title = `${state.terminal} · palm-edge`;
  const failing = Object.entries(state.receivers).filter(([, fault]) => fault);
  const warnings = failing.map(([kind, fault]) => `Events by ${kind} fail: ${fault}`);
  const minutesLeft = Math.ceil((state.gallery_outage?.seconds_left ?? 0) / 60);
  if (minutesLeft) warnings.unshift(outageWarning(minutesLeft));
  if (!state.healthy) showStatus("Fault", "bad");
  else if (minutesLeft) showStatus("Gallery offline", "warn");
  else showStatus(...(warnings.length ? ["Not delivering", "warn"] : ["Running", "good"]));
  redraw("faults", [state.faults, warnings], () => [
    ...state.faults.map((fault) => make("li", { className: "bad" }, sentence(fault))),
    ...warnings.map((warning) => make("li", { className: "warn" }, warning)),
  ]);
  redraw("terminal", state.terminal);
  redraw("summary", `Admits ${state.admits.join(", ") || "everyone enrolled"} · ${state.engine}`);
  redraw("decisions", state.decisions, (decisions) => decisions.map(decisionRow));
  redraw("budget", `in ms; the budget is ${state.budget_ms}`);
  redraw("stages", state.stages, (stages) => Object.entries(stages).map(stageRow));
  redraw("frames", `${state.frames} frames, ${state.dropped} dropped, ${state.missed} over budget`);
  showSimulated(state.simulated);
  showEnrolment(state.enrolment, before?.enrolment);
  if (state.revision !== before?.revision) await listPeople();
}

// Groups

function groupChoices(chosen) {
  return [
    make("legend", {}, "Groups"),
    ...[...new Set([...knownGroups, ...chosen])].map((group) => {
      const box = make("input", { type: "checkbox", value: group, checked: chosen.includes(group) });
      return make("label", { className: "choice" }, box, " ", make("bdi", {}, group));
    }),
    make("input", { placeholder: "A new group", ariaLabel: "A new group", dir: "auto" }),
  ];
}

function chosenGroups(fieldset) {
  const inputs = [...fieldset.querySelectorAll("input:checked, input:not([type])")];
  return inputs.map((input) => input.value.trim()).filter(Boolean);
}

// Enrolment

function showEnrolment(now, before) {
  $("enrol").hidden = Boolean(now);
  $("applicant").hidden = !now;
  if (!now) {
    if (before?.seconds_left <= 2 && !$("enrol-note").textContent) {
      note("enrol-note", "The time ran out, so nothing was stored.");
    }
    return;
  }
  redraw("applicant-name", now.name);
  redraw("applicant-groups", now.groups.join(", "));
  $("known").hidden = !now.known;
  Object.assign($("samples"), { max: now.wanted, value: now.samples });
  const gathering = `${now.samples} of ${now.wanted} samples. Pass on the guidance under the pictures.`;
  redraw("step", now.ready ? "Done. Save only if that was this person's hand." : gathering);
  redraw("countdown", `${now.seconds_left} s left`);
  $("save").disabled = !now.ready;
}

$("enrol").onsubmit = (event) => {
  event.preventDefault();
  const groups = chosenGroups($("enrol-groups"));
  const request = { name: $("name").value, groups, both_hands: $("both-hands").checked, add_palm: $("add-palm").checked };
  act($("start"), "enrol-note", () => ask("enrol", request));
};
$("add-palm").onchange = () => ($("enrol-groups").hidden = $("add-palm").checked);
$("cancel").onclick = () => act($("cancel"), "enrol-note", () => ask("cancel", {}));
$("save").onclick = () =>
  act($("save"), "enrol-note", async () => {
    const name = $("applicant-name").textContent;
    await ask("save", { name });
    $("name").value = "";
    $("add-palm").checked = $("enrol-groups").hidden = false;
    $("enrol-groups").replaceChildren(...groupChoices(state.admits));
    note("enrol-note", `Enrolled ${name}.`, "good");
  });

// People

function confirmThen(question, body, [label, className], action) {
  $("question").replaceChildren(...question);
  $("dialog-body").replaceChildren(body);
  Object.assign($("confirm"), { textContent: label, className });
  note("dialog-note", "");
  $("dialog-form").onsubmit = (event) => {
    event.preventDefault();
    act($("confirm"), "dialog-note", () => action().then(() => $("dialog").close()));
  };
  $("dialog").showModal();
}

function personRow({ id, name, groups, palms, has_veins, suspended, valid_from, valid_until }) {
  const named = () => make("bdi", {}, name);
  const regroup = () => {
    const choices = make("fieldset", {}, ...groupChoices(groups));
    const save = () => ask("groups", { id, groups: chosenGroups(choices) });
    confirmThen([named()], choices, ["Save", "main"], save);
  };
  const remove = () => {
    const effect = "Their palms are erased, for every door that shares this gallery.";
    confirmThen(["Remove ", named(), "?"], effect, ["Remove", "bad"], () => ask("remove", { id }));
  };
  const details = [counted(palms, "palm") + (has_veins || !palms ? "" : ", no infrared"), groups.join(", ")];
  details.push(suspended && "suspended", valid_from && `from ${valid_from}`, valid_until && `until ${valid_until}`);
  const barred = state.admits.length && !groups.some((group) => state.admits.includes(group));
  return make(
    "li",
    {},
    make(
      "div",
      { className: "grow" },
      named(),
      make("p", { className: "quiet" }, details.filter(Boolean).join(" · ")),
      barred ? make("p", { className: "quiet warn" }, "Not admitted at this door") : "",
    ),
    make("button", { className: "groups", ariaLabel: `Groups of ${name}`, onclick: regroup }, "Groups"),
    make("button", { className: "remove bad", ariaLabel: `Remove ${name}`, onclick: remove }, "Remove"),
  );
}

async function listPeople() {
  const text = $("search").value;
  const list = await ask("search", { text }).catch(() => null);
  if (!list) state.revision = undefined; // So that the next refresh asks again.
  if (!list || text !== $("search").value) return;
  knownGroups = list.groups;
  const chosen = drawn.has("enrol-groups") ? chosenGroups($("enrol-groups")) : state.admits;
  redraw("enrol-groups", knownGroups, () => groupChoices(chosen));
  redraw("people", list.people, (people) => people.map(personRow));
  redraw("count", list.people.length < list.total ? `${list.people.length} of ${list.total}` : `${list.total}`);
}

$("search").oninput = listPeople;
$("dismiss").onclick = () => $("dialog").close();

// A hidden tab asks for nothing, so the terminal makes no pictures for it.
async function repeat(step, gapMs) {
  for (;;) {
    const idle = !token || document.hidden;
    if (!idle) await step().catch(console.error);
    await pause(idle ? STATE_EVERY_MS : gapMs);
  }
}

addEventListener("hashchange", takeTokenFromLink);
takeTokenFromLink();
repeat(refresh, STATE_EVERY_MS);
repeat(watch, 0);
