// Each condition has its own words. The page takes on those of the trial that is about to be shown.

import { page } from "./page.js";

/** Return the settings, words and instructions of a trial's condition. A set exposure time adds a hint. */
function wordingOf(step, trial) {
  const { settings, words, instructions } = step.conditions[trial.condition];
  const isBrief = trial.stimuli.some((key) => step.media[key].exposureMs);
  if (!isBrief) return { settings, words, instructions };
  const hints = { ...settings.hints, always: ["brief_look", ...settings.hints.always] };
  return { settings: { ...settings, hints }, words, instructions };
}

/**
 * Put the wording of the step's trial `number` in the page.
 * Return whether it differs from that of the trial before, so that the worker must read the instructions again.
 */
export function enterCondition(step, number) {
  const trial = step.trials[number - 1];
  if (!trial) return false;
  const wording = wordingOf(step, trial);
  Object.assign(page, wording);
  const before = step.trials[number - 2];
  if (!before || before.condition === trial.condition) return false;
  return JSON.stringify(wordingOf(step, before)) !== JSON.stringify(wording);
}
