// The half-done trial, kept in the browser and on the server. Of two drafts, the one with more work stands.

import { persist, send } from "./network.js";
import { forget, recall, remember } from "./storage.js";

const DELAY_MS = 1000;
const HEARTBEAT_MS = 30000;

/** Sorts the draft that stands to the front. */
const byWork = (a, b) => (b.work ?? 0) - (a.work ?? 0) || b.at - a.at;

export class Drafts {
  #latest = null;
  #isUnsent = false;
  #timer = null;
  #lastSent = performance.now();

  /** The outbox hears of every reply and failure, and of every draft from another tab. */
  constructor(session, { onReply, onFailure, onOtherTab }) {
    Object.assign(this, { session, onReply, onFailure });
    this.key = `facespace:${session.path}:draft`;
    addEventListener("storage", (event) => event.key === this.key && onOtherTab());
    for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => this.#beat(), true);
    // A tab that was closed in an outage has left a draft that the server lacks.
    const left = recall(this.key);
    if (left?.number > session.done && left.at !== session.draft?.at) {
      this.#latest = left;
      this.#isUnsent = true;
    }
  }

  /** Return the draft of a trial that stands: this tab's, another tab's or the server's. */
  of(number) {
    const drafts = [this.#latest, recall(this.key), this.session.draft];
    return drafts.filter((draft) => draft?.number === number).sort(byWork)[0];
  }

  keep(number, state) {
    const draft = { ...state, number, at: Date.now() };
    const stored = recall(this.key);
    const isBehind = stored?.number > number || (stored?.number === number && stored.work > draft.work);
    if (!isBehind) remember(this.key, draft);
    this.#latest = draft;
    this.#isUnsent = true;
    this.sendSoon();
  }

  /** The trial has its answer. */
  drop() {
    this.#latest = null;
    this.#isUnsent = false;
    forget(this.key);
  }

  /** The server takes a draft only of its next trial, so this waits until the answers before it are stored. */
  sendSoon() {
    const isDue = this.#isUnsent && this.#latest.number === this.session.done + 1;
    if (!isDue) return;
    // A timed look is reported at once, or a reload on another device would give a second one unnoticed.
    this.#timer ??= setTimeout(() => this.#send(), this.#latest.record?.exposure ? 0 : DELAY_MS);
  }

  // Only a worker who does something keeps their lease. An open tab alone does not.
  #beat() {
    const isOver = this.session.ending || this.session.next;
    const isDue = performance.now() - this.#lastSent > HEARTBEAT_MS && !isOver;
    if (isDue) this.#timer ??= setTimeout(() => this.#send());
  }

  async #send() {
    const path = `/api/participants/${this.session.path}/draft`;
    let sent = null;
    try {
      const reply = await persist(() => {
        sent = this.#latest; // after an outage, the newest
        return send("PUT", path, { number: sent?.number ?? 0, state: sent }, this.session.token);
      });
      if (sent === this.#latest && sent?.number <= reply.done + 1) this.#isUnsent = false;
      await this.onReply(reply);
    } catch (failure) {
      if (sent === this.#latest) this.#isUnsent = false; // it would be refused again
      this.onFailure(failure);
    }
    this.#lastSent = performance.now();
    this.#timer = null;
    this.sendSoon();
  }
}
