// How far a worker is. In a session one bar runs through all steps, and each has its stretch of it.

import { element, page, say } from "./page.js";

const blockOf = (trial) => `${trial.set}/${trial.condition}`;

/** Return the `label` of one of a step's trials, and the `share` of the step that is done before it. */
export function progressAt(trials, trial) {
  if (!trial.stimuli.length) return { label: "", share: 0 }; // a questionnaire is one page
  if (trial.role === "practice") return { label: say("practice"), share: 0 };
  const real = trials.filter((other) => other.role !== "practice");
  const number = real.indexOf(trial) + 1;
  if (!page.adapts)
    return { label: say("progress", { number, total: real.length }), share: (number - 1) / real.length };
  // Nobody knows how many rounds there will be, so the bar follows the time that is used.
  const round = real.slice(0, number).findLast((other) => other.role === "main");
  const blocks = [...new Set(real.map(blockOf))];
  const blocksDone = blocks.indexOf(blockOf(round)) + round.detail.budget_used;
  return { label: say("round", { number }), share: blocksDone / blocks.length };
}

/** Return the bar with its label, or nothing where there is no way to go, as in a lone questionnaire. */
export function progressBar({ label = "", share = 0 }) {
  const { number, count, start, share: stretch } = page.step ?? { count: 1, start: 0, share: 1 };
  const text = [count > 1 && say("step", { number, total: count }), label].filter(Boolean).join(" · ");
  if (!text) return "";
  const meter = element("progress", { value: start + stretch * share, "aria-label": say("progress_label") });
  return element("div", { className: "progress" }, text, meter);
}
