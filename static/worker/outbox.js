// Answers wait here, and in the browser's storage, until the server says that they are stored.

import { persist, Refusal, report, send } from "./network.js";
import { page } from "./page.js";
import { forget, keysFrom, recall, remember } from "./storage.js";

const DRAFT_DELAY_MS = 1000;
const HEARTBEAT_MS = 30000;
const NOTICE_MS = 8000;

/** Fires "change" whenever the next trial to do may have changed. */
export class Outbox extends EventTarget {
  #waiting = new Map();
  #sending = false;
  #draft = null;
  #draftTimer = null;
  #lastBeat = performance.now();

  /** `fetchSession` asks the server for the participant's state afresh. */
  constructor(session, fetchSession) {
    super();
    this.session = session;
    this.fetchSession = fetchSession;
    this.failure = null;
    this.path = `/api/participants/${session.participant}`;
    this.prefix = `facespace:${session.participant}:answer:`;
    this.draftKey = `facespace:${session.participant}:draft`;
    this.#collect();
    // Both tabs send the same answer then, which is harmless.
    addEventListener("storage", (event) => event.key?.startsWith(this.prefix) && this.#collect(event));
    for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => this.#beat(), true);
    addEventListener("beforeunload", (event) => this.#wouldLoseAnswers && event.preventDefault());
  }

  /** A shared computer's storage ends with the tab, and any storage may be full or forbidden. */
  get #wouldLoseAnswers() {
    return this.#waiting.size > (page.sharedComputer ? 0 : keysFrom(this.prefix).length);
  }

  get isEmpty() {
    return this.#waiting.size === 0;
  }

  get nextTrial() {
    let number = this.session.done + 1;
    while (this.#waiting.has(number)) number++;
    return number;
  }

  add(number, submission) {
    const first = recall(this.prefix + number) ?? submission; // another tab may have been quicker
    remember(this.prefix + number, first);
    this.#waiting.set(number, first);
    this.#draft = null;
    forget(this.draftKey);
    this.#update();
  }

  #collect(event) {
    const stored = keysFrom(this.prefix).map((key) => [key, recall(key)]);
    for (const [key, submission] of event ? [[event.key, JSON.parse(event.newValue)]] : stored) {
      if (submission) this.#waiting.set(Number(key.slice(this.prefix.length)), submission);
    }
    this.#update();
  }

  #drop(number) {
    this.#waiting.delete(number);
    forget(this.prefix + number);
  }

  #update() {
    for (const number of this.#waiting.keys()) if (number <= this.session.done) this.#drop(number);
    this.dispatchEvent(new Event("change"));
    if (!this.#sending && !this.failure && this.#waiting.has(this.session.done + 1)) this.#sendNext();
  }

  async #sendNext() {
    this.#sending = true;
    const number = this.session.done + 1;
    const submission = this.#waiting.get(number);
    try {
      const reply = await persist(() => send("PUT", `${this.path}/trials/${number}`, submission, this.session.token));
      Object.assign(this.session, reply);
    } catch (refusal) {
      await this.#recover(number, refusal).catch((failure) => {
        this.failure = failure;
      });
    }
    this.#sending = false;
    this.#update();
  }

  async #recover(number, refusal) {
    if (["bad_answer", "bad_request", "too_large", "unknown_trial"].includes(refusal.error)) {
      this.#drop(number);
      report(this, "refused");
      setTimeout(() => report(this), NOTICE_MS);
    }
    const before = this.session.token;
    Object.assign(this.session, await this.fetchSession());
    if (refusal.error === "bad_token" && this.session.token === before) throw refusal;
  }

  /** The half-done state of a trial: this browser's or the server's, whichever is newer. */
  draftOf(number) {
    const drafts = [recall(this.draftKey), this.session.draft].filter((draft) => draft?.number === number);
    return drafts.sort((a, b) => b.at - a.at)[0];
  }

  keepDraft(number, state) {
    this.#draft = { ...state, number, at: Date.now() };
    remember(this.draftKey, this.#draft);
    this.#draftTimer ??= setTimeout(() => this.#sendDraft(), DRAFT_DELAY_MS);
  }

  // Only a worker who does something keeps their lease. An open tab alone does not.
  #beat() {
    if (performance.now() - this.#lastBeat > HEARTBEAT_MS && !this.session.ending) this.#sendDraft();
  }

  async #sendDraft() {
    this.#draftTimer = null;
    this.#lastBeat = performance.now();
    const body = { number: this.#draft?.number ?? 0, state: this.#draft };
    try {
      const { done } = await send("PUT", `${this.path}/draft`, body, this.session.token);
      if (done >= this.nextTrial) {
        Object.assign(this.session, await this.fetchSession()); // another device has gone on
        this.#update();
      }
    } catch (failure) {
      // Otherwise the next move sends a newer draft anyway.
      if (failure instanceof Refusal && failure.error === "unknown_participant") this.failure = failure;
    }
  }
}
