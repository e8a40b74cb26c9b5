// A few players that all trials reuse, since browsers limit how many a page may have.

import { expose, fixate, setVisible } from "./exposure.js";
import { distrust, localUrl } from "./files.js";
import { button, element, isCovered, onCoverChange, say } from "./page.js";
import { leaveButton } from "./screens.js";

const STALL_MS = 6000;
const LOOK_FOR_END_MS = 200;

/** Shows one image or clip at a time. A clip pauses whenever the worker cannot see it. */
export class Player {
  #video = element("video", {
    muted: true,
    playsInline: true,
    preload: "auto",
    disablePictureInPicture: true,
  });
  #image = element("img", { alt: "", draggable: false });
  #source = null;
  #loaded = null;
  #isOn = false; // from start() until the clip ends or is stopped
  medium = null;
  /** Runs while the stimulus is really in view, if one is set. */
  stopwatch = null;

  constructor() {
    const video = this.#video;
    video.addEventListener("playing", () => this.#isOn && !video.paused && this.stopwatch?.start());
    for (const type of ["pause", "waiting", "error"]) {
      video.addEventListener(type, () => this.medium.seconds && this.stopwatch?.stop());
    }
    video.addEventListener("ended", () => this.medium.seconds && video.ended && !video.loop && this.stop());
    // If it cannot go on, `finished` reports that it froze.
    onCoverChange(undefined, () => this.#isOn && this.#runIfInView().catch(() => {}));
  }

  async #runIfInView() {
    this.#isOn = true;
    if (isCovered()) this.#pause();
    else if (!this.medium.seconds) this.stopwatch?.start();
    else {
      await this.#video.play().catch((failure) => {
        if (failure.name !== "AbortError") throw failure; // which only says that it was paused before it began
      });
    }
  }

  #pause() {
    this.#video.pause();
    this.stopwatch?.stop();
  }

  get element() {
    return this.medium.seconds ? this.#video : this.#image;
  }

  load(medium) {
    const source = localUrl(medium.file); // a new one once any player has found the file damaged
    this.medium = medium; // two conditions may show one file for different times
    if (this.#source !== source) {
      this.#source = source;
      this.stop();
      this.element.removeAttribute("src"); // the last stimulus must not show while this one loads
      this.#loaded = source.then(async (url) => {
        if (this.#source !== source) return;
        this.element.src = url;
        if (!medium.seconds) await this.#image.decode();
      });
      this.#loaded.catch(() => {}); // reported when it is played
      if (medium.seconds) this.#video.load();
    }
    return this.#loaded;
  }

  /** Resolve once the stimulus is really showing, or will be as soon as it is uncovered. */
  async start(signal) {
    await this.#loaded;
    signal.throwIfAborted();
    this.#video.loop = false;
    if (this.medium.seconds && this.#video.currentTime > 0) this.#video.currentTime = 0;
    await this.#runIfInView();
  }

  /** Resolve when a clip has played to its end in view. Reject if it fails or freezes. */
  async finished(signal) {
    signal.throwIfAborted();
    if (!this.medium.seconds) return;
    const video = this.#video;
    const watching = new AbortController();
    const options = { signal: watching.signal };
    let watchdog;
    let endFinder;
    await new Promise((resolve, reject) => {
      const rearm = () => {
        clearTimeout(watchdog);
        if (!isCovered()) watchdog = setTimeout(() => reject(new Error("the clip froze")), STALL_MS);
      };
      rearm();
      onCoverChange(watching.signal, rearm);
      video.addEventListener("timeupdate", rearm, options);
      video.addEventListener("ended", () => video.ended && resolve(), options); // not the end of an earlier showing
      // On a busy computer, WebKitGTK may play a clip to its end and never say so.
      endFinder = setInterval(() => {
        const isAtEnd = !video.seeking && video.duration - video.currentTime < 1e-6;
        if (!isAtEnd || video.paused) return;
        this.stop();
        resolve();
      }, LOOK_FOR_END_MS);
      video.addEventListener("error", () => reject(new Error(video.error.message || "the clip failed")), options);
      signal.addEventListener("abort", () => reject(signal.reason), options);
    }).finally(() => {
      clearTimeout(watchdog);
      clearInterval(endFinder);
      watching.abort();
    });
  }

  loop() {
    if (!this.medium.seconds || this.medium.exposureMs) return;
    this.#video.loop = true;
    if (!this.#video.ended && this.#video.paused) this.#video.currentTime = 0; // it was stopped at an unreported end
    this.#runIfInView().catch(() => {}); // it has been seen once, which is what the answer needs
  }

  stop() {
    this.#isOn = false;
    this.#pause();
  }

  /** Start over from the download, after a failure. */
  reload() {
    distrust(this.medium.file);
    this.load(this.medium);
  }
}

// While one group is on screen, the other holds the next trial's stimuli, ready at their first frame.
const groups = [[], []];

function loadSpare(media) {
  return media.map((medium, index) => {
    groups[1][index] ??= new Player();
    groups[1][index].load(medium);
    return groups[1][index];
  });
}

/** A task that takes no players, as an arrangement does not, has none prepared. */
export function prepareNext(media) {
  if (media.length <= groups[0].length) loadSpare(media);
}

export function takePlayers(media, signal) {
  const players = loadSpare(media);
  groups.reverse();
  setVisible(players, !media[0]?.fixationMs && !media[0]?.exposureMs);
  signal.addEventListener("abort", () => {
    for (const player of players) player.stop();
  });
  return players;
}

/** Record a failure to play, and resolve once the worker has pressed the button that it puts in `holder`. */
export function offerRetry(failure, players, holder, record) {
  const refused = failure.name === "NotAllowedError"; // the browser wants a click before it plays
  record.playbackError(refused ? "autoplay refused" : `${failure.name}: ${failure.message}`);
  holder.querySelector(".intervention")?.remove();
  return new Promise((resolve) => {
    const retry = button(
      refused ? "play" : "try_again",
      () => {
        box.remove();
        if (!refused) for (const player of players) player.reload();
        resolve();
      },
      "primary",
    );
    const box = element(
      "div",
      { className: "intervention" },
      element("p", {}, !refused && say("media_failed")),
      element("div", { className: "choices" }, retry, !refused && leaveButton()),
    );
    holder.append(box);
    retry.focus();
  });
}

/** Play once in full, behind the fixation cross if that has not been shown yet. */
async function playWhole(players, holder, signal) {
  if (players[0]?.element.style.visibility === "hidden") {
    await fixate(players[0].medium.fixationMs, holder, signal);
    await new Promise(requestAnimationFrame);
    signal.throwIfAborted();
    setVisible(players, true);
  }
  await Promise.all(players.map((player) => player.start(signal).then(() => player.finished(signal))));
}

/** Resolve only when every player has really played once, or for its set time, whatever it takes. */
export async function playThrough(players, holder, record, signal) {
  for (;;) {
    const attempt = new AbortController();
    signal.addEventListener("abort", () => attempt.abort());
    try {
      await Promise.all(players.map((player) => player.load(player.medium))); // so that they start together
      if (players[0]?.medium.exposureMs) await expose(players, holder, record, attempt.signal);
      else await playWhole(players, holder, attempt.signal);
      return;
    } catch (failure) {
      attempt.abort();
      if (signal.aborted) return new Promise(() => {}); // the trial is over, and nothing may unlock
      for (const player of players) player.stop();
      await offerRetry(failure, players, holder, record);
    }
  }
}
