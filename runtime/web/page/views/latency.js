// Each stage's latency against the budget.

import { make, redraw } from "../parts/dom.js";
import { onState } from "../parts/terminal.js";
import { counted, number } from "../parts/words.js";

function stageRow(stage, times, max) {
  const limits = { max, low: 0.8 * max, high: 0.999 * max, optimum: 0 };
  return make(
    "tr",
    {},
    make("td", {}, stage),
    make("td", { className: "bar" }, make("meter", { ...limits, value: times[1], ariaLabel: `${stage}, p95 of budget` })),
    ...times.map((ms) => make("td", { className: ms > max ? "bad" : "" }, ms.toFixed(ms < 1000 ? 1 : 0))),
  );
}

onState(({ camera, stages, budget_ms, frames, dropped, missed }) => {
  if (camera === false) return;
  redraw("budget", `in ms; the budget is ${budget_ms}`);
  redraw("stages", stages, () => Object.entries(stages).map(([stage, times]) => stageRow(stage, times, budget_ms)));
  redraw("frames", `${counted(frames, "frame")}, ${number(dropped)} dropped, ${number(missed)} over budget`);
});
