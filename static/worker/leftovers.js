// Send the answers that an earlier visit left in this browser, whoever gave them and to whichever task.

import { persist, Refusal, send } from "./network.js";
import { forget, keysFrom, recall } from "./storage.js";

// A `path` names a participant's part in one task: their pseudonym and, in a session, the step.
export const answerPrefix = (path) => `facespace:${path}:answer:`;
export const tokenKey = (path) => `facespace:${path}:token`;

async function sendAnswersOf(path) {
  const prefix = answerPrefix(path);
  const token = recall(tokenKey(path));
  const numbers = keysFrom(prefix).map((key) => Number(key.slice(prefix.length)));
  for (const number of numbers.sort((a, b) => a - b)) {
    const submission = recall(prefix + number);
    if (!submission) continue; // its own tab is still open, and was quicker
    try {
      await persist(() => send("PUT", `/api/participants/${path}/trials/${number}`, submission, token));
    } catch (failure) {
      // Any other refusal may pass once the worker is back, so the answers stay.
      const isNeedless =
        failure instanceof Refusal && ["already_answered", "sent_out", "unknown_participant"].includes(failure.error);
      if (!isNeedless) return;
    }
    forget(prefix + number);
  }
  if (!keysFrom(prefix).length) forget(tokenKey(path));
}

/** The answers under the `present` path are left to their outbox. */
export async function sendLeftovers(present) {
  for (const key of keysFrom("facespace:")) {
    const path = key.split(":")[1];
    if (key === tokenKey(path) && path !== present) await sendAnswersOf(path);
  }
}
