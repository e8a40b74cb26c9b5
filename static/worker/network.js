// Requests that outlast a poor connection.

import { say } from "./page.js";

const TIMEOUT_MS = 20000;
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 15000;

const banner = document.getElementById("banner");
const troubles = new Map();

/** The server understood the request and said no, so sending it again is useless. */
export class Refusal extends Error {
  constructor({ error, reason }) {
    super(reason);
    this.error = error;
  }
}

/** Show a trouble's message until it is reported as over, with no word. */
export function report(trouble, word) {
  if (word) troubles.set(trouble, word);
  else troubles.delete(trouble);
  banner.textContent = troubles.size ? say([...troubles.values()].at(-1)) : "";
}

addEventListener("offline", () => report("browser", "offline"));
addEventListener("online", () => report("browser"));

/** Repeat an attempt until it succeeds or is refused, waiting longer each time. */
export async function persist(attempt) {
  for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    try {
      const result = await attempt();
      report(attempt);
      return result;
    } catch (failure) {
      report(attempt, failure instanceof Refusal ? null : failure.message === "storage" ? "storage" : "offline");
      if (failure instanceof Refusal) throw failure;
    }
    await new Promise((resolve) => {
      // The jitter keeps all workers from returning at once after a restart.
      setTimeout(resolve, wait * (0.5 + Math.random() / 2));
      addEventListener("online", resolve, { once: true });
    });
  }
}

export async function send(method, path, body, token) {
  const response = await fetch(path, {
    method,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    credentials: "omit",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  // A proxy's error page or a hotel's login page is not JSON, and so counts as no connection.
  const reply = await response.json();
  if (response.ok) return reply;
  throw response.status < 500 && reply.reason ? new Refusal(reply) : new Error(reply.error);
}

export const post = (path, body) => persist(() => send("POST", path, body));
