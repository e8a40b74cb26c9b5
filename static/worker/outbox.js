// Answers wait here, and in the browser's storage, until the server says that they are stored.

import { Drafts } from "./drafts.js";
import { answerPrefix, tokenKey } from "./leftovers.js";
import { persist, Refusal, report, send } from "./network.js";
import { page } from "./page.js";
import { forget, keysFrom, recall, remember } from "./storage.js";

const NOTICE_MS = 8000;

/** Holds the answers of one step. Fires "change" whenever the next trial to do, or its draft, may have changed. */
export class Outbox extends EventTarget {
  #waiting = new Map();
  #sending = false;

  /** `fetchSession` asks the server for the participant's state afresh. */
  constructor(session, fetchSession) {
    super();
    this.session = session;
    this.fetchSession = fetchSession;
    this.failure = null;
    this.path = `/api/participants/${session.path}`;
    this.prefix = answerPrefix(session.path);
    this.drafts = new Drafts(session, {
      onReply: ({ done }) => done >= this.nextTrial && this.#catchUp(), // another device has gone on
      onFailure: (failure) => failure.error === "unknown_participant" && this.#fail(failure),
      onOtherTab: () => this.#update(),
    });
    this.#collect();
    // Both tabs send the same answer then, which is harmless.
    addEventListener("storage", (event) => event.key?.startsWith(this.prefix) && this.#collect(event));
    addEventListener("beforeunload", (event) => this.#wouldLoseAnswers && event.preventDefault());
  }

  /** Storage may be full or forbidden, and a shared computer may wipe it when its user logs out. */
  get #wouldLoseAnswers() {
    return this.#waiting.size > (page.sharedComputer ? 0 : keysFrom(this.prefix).length);
  }

  get isEmpty() {
    return this.#waiting.size === 0;
  }

  /** Whether the server has said what follows this step: the `next` one, or the `ending`. */
  get isOver() {
    return Boolean(this.session.ending || this.session.next);
  }

  get nextTrial() {
    let number = this.session.done + 1;
    while (this.#waiting.has(number)) number++;
    return number;
  }

  add(number, submission) {
    const first = recall(this.prefix + number) ?? submission; // another tab may have been quicker
    remember(tokenKey(this.session.path), this.session.token); // so that any later visit can send it
    remember(this.prefix + number, first);
    this.#waiting.set(number, first);
    this.drafts.drop();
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
    if (!keysFrom(this.prefix).length) forget(tokenKey(this.session.path));
  }

  #update() {
    const { done, ending, next, step } = this.session;
    // A server that was restored from a backup may lead back to an earlier step. These answers then wait.
    const isPast = ending || next?.step.number > step?.number;
    for (const number of this.#waiting.keys()) if (number <= done || isPast) this.#drop(number);
    this.dispatchEvent(new Event("change"));
    this.drafts.sendSoon();
    if (!this.#sending && !this.failure && !this.isOver && this.#waiting.has(done + 1)) this.#sendNext();
  }

  #fail(failure) {
    this.failure = failure;
    this.#update();
  }

  async #catchUp() {
    const latest = await this.fetchSession();
    if (latest.path === this.session.path) Object.assign(this.session, latest);
    else if (latest.ending) this.session.ending = latest.ending;
    else this.session.next = latest;
    this.#update();
  }

  async #sendNext() {
    this.#sending = true;
    const number = this.session.done + 1;
    const submission = this.#waiting.get(number);
    try {
      const reply = await persist(() => send("PUT", `${this.path}/trials/${number}`, submission, this.session.token));
      Object.assign(this.session, reply);
    } catch (refusal) {
      await this.#recover(number, refusal).catch((failure) => this.#fail(failure));
    }
    this.#sending = false;
    this.#update();
  }

  async #recover(number, refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    if (["bad_answer", "bad_request", "too_large", "unknown_trial"].includes(refusal.error)) {
      this.#drop(number);
      report(this, "refused");
      setTimeout(() => report(this), NOTICE_MS);
    }
    const before = this.session.token;
    await this.#catchUp();
    if (refusal.error === "bad_token" && this.session.token === before) throw refusal;
  }
}
