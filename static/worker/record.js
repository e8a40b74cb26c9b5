// How a trial went: its timing, the window, and what failed. The fields are those of the server's `SentRecord`.

import { Stopwatch } from "./stopwatch.js";

const MAX_ERROR_TEXT = 1000;
const LONGEST_MS = 2 ** 31 - 1;

const whole = (ms) => Math.min(Math.round(ms), LONGEST_MS);

export class Record {
  #began;
  #away;
  #watching = null;
  #keep;

  /** `earlier` is the record of the same trial before a reload. `keep` stores the record as it stands. */
  constructor(earlier, signal, keep) {
    this.fields = {
      locked_ms: 0,
      replays: 0,
      focus_lost: 0,
      input: "",
      playback_errors: "",
      ...earlier,
    };
    this.#began = performance.now() - (earlier?.rt_ms ?? 0);
    this.#away = new Stopwatch(earlier?.away_ms);
    this.#keep = keep;
    const options = { signal, capture: true };
    addEventListener("pointerdown", (event) => this.#used(event.pointerType), options);
    addEventListener("keydown", () => this.#used("keyboard"), options);
    addEventListener("blur", () => this.#leave(), { signal });
    addEventListener("focus", () => this.#away.stop(), { signal });
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#leave() : this.#away.stop()), {
      signal,
    });
  }

  get elapsed() {
    return whole(performance.now() - this.#began);
  }

  #used(input) {
    if (["mouse", "touch", "pen", "keyboard"].includes(input)) this.fields.input = input;
  }

  #leave() {
    if (!this.#away.isRunning) this.fields.focus_lost++;
    this.#away.start();
  }

  /** Return a stopwatch for each of the trial's stimuli, for the player that shows it. */
  timeWatching(count) {
    this.#watching = Array.from({ length: count }, (_, index) => new Stopwatch(this.fields.watched_ms?.[index]));
    return this.#watching;
  }

  unlocked() {
    this.fields.locked_ms = this.elapsed;
  }

  replayed() {
    this.fields.replays++;
  }

  /** How often a stimulus with a set exposure time has been shown, also before a reload. */
  get looks() {
    return this.fields.exposure?.looks ?? 0;
  }

  /** A look counts as its set time until it is over, since the page may be closed before then. */
  beginLook(setMs) {
    this.#addToExposure(setMs, 0, 1);
  }

  /** Put what was measured in the place of the set time. A look that never came to the screen is taken back. */
  endLook(setMs, { ms, frames }) {
    this.#addToExposure(ms - setMs, frames, frames ? 0 : -1);
  }

  #addToExposure(ms, frames, looks) {
    const before = this.fields.exposure ?? { shown_ms: 0, shown_frames: 0, looks: 0 };
    this.fields.exposure = {
      shown_ms: Math.max(0, Math.round(10 * (before.shown_ms + ms)) / 10),
      shown_frames: before.shown_frames + frames,
      looks: before.looks + looks,
    };
    this.#keep();
  }

  playbackError(message) {
    const plain = message.replace(/[^ -~]/g, " ").slice(0, 200);
    this.fields.playback_errors = [this.fields.playback_errors, plain]
      .filter(Boolean)
      .join("; ")
      .slice(-MAX_ERROR_TEXT);
    this.#keep();
  }

  toJSON() {
    return {
      ...this.fields,
      rt_ms: this.elapsed,
      away_ms: whole(this.#away.ms),
      watched_ms: this.#watching?.map((stopwatch) => whole(stopwatch.ms)) ?? this.fields.watched_ms,
      viewport_width: innerWidth,
      viewport_height: innerHeight,
      pixel_ratio: devicePixelRatio,
    };
  }
}
