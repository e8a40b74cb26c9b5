// A session offers a break between two tasks, and after each stretch of work within one. Nobody has to take it.

import { element, page, say } from "./page.js";
import { progressBar } from "./progress.js";
import { announce } from "./screens.js";

const MINUTE_MS = 60000;
const LAST_SHARE = 0.9; // after this much of a step, its end is the better place for a break

let workingSince = null;

/** Say whether it is time for a break, before a trial at this `share` of its step. The first call starts the clock. */
export function isBreakDue(share) {
  workingSince ??= performance.now();
  const minutes = page.step?.breakMinutes;
  const isMidway = share > 0 && share < LAST_SHARE;
  return Boolean(minutes) && isMidway && performance.now() - workingSince > minutes * MINUTE_MS;
}

/** Resolve when the worker goes on, or at once in a session without breaks. */
export async function offerBreak(share) {
  if (!page.step.breakMinutes) return;
  const text = element("p", {}, say("break", { minutes: page.step.idleMinutes }));
  await announce(say("break_title"), [text, progressBar({ share })], "go_on");
  workingSince = null;
}
