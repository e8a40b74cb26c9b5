// Send the answers that an earlier visit left in this browser, whoever gave them and to whichever task.

import { persist, Refusal, send } from "./network.js";
import { forget, keysFrom, recall } from "./storage.js";

export const answerPrefix = (participant) => `facespace:${participant}:answer:`;
export const tokenKey = (participant) => `facespace:${participant}:token`;

async function sendAnswersOf(participant) {
  const prefix = answerPrefix(participant);
  const token = recall(tokenKey(participant));
  const numbers = keysFrom(prefix).map((key) => Number(key.slice(prefix.length)));
  for (const number of numbers.sort((a, b) => a - b)) {
    const submission = recall(prefix + number);
    if (!submission) continue; // its own tab is still open, and was quicker
    try {
      await persist(() => send("PUT", `/api/participants/${participant}/trials/${number}`, submission, token));
    } catch (failure) {
      // Any other refusal may pass once the worker is back, so the answers stay.
      const isNeedless =
        failure instanceof Refusal && ["already_answered", "unknown_participant"].includes(failure.error);
      if (!isNeedless) return;
    }
    forget(prefix + number);
  }
  if (!keysFrom(prefix).length) forget(tokenKey(participant));
}

/** The `present` participant's answers are left to their outbox. */
export async function sendLeftovers(present) {
  for (const key of keysFrom("facespace:")) {
    const participant = key.split(":")[1];
    if (key === tokenKey(participant) && participant !== present) await sendAnswersOf(participant);
  }
}
