// Adds up the stretches for which something lasted.

export class Stopwatch {
  #earlierMs;
  #since = null;

  constructor(earlierMs = 0) {
    this.#earlierMs = earlierMs;
  }

  get ms() {
    return this.#earlierMs + (this.#since === null ? 0 : performance.now() - this.#since);
  }

  get isRunning() {
    return this.#since !== null;
  }

  start() {
    this.#since ??= performance.now();
  }

  stop() {
    this.#earlierMs = this.ms;
    this.#since = null;
  }
}
