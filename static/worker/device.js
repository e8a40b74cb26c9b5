// Find out whether this device can do the task: before it takes a place, when it resumes, and as its window changes.

import { openDialog } from "./dialog.js";
import { localUrl } from "./files.js";
import { element, page, say, sleep } from "./page.js";
import { Player } from "./players.js";
import { ask, card, leaveButton, paragraph } from "./screens.js";
import { recall, remember } from "./storage.js";

const PATIENCE_MS = 10000;
const PLAYS_KEY = "facespace:plays-clips";
const SLACK = 0.9; // a browser's own bars come and go, which must not interrupt a trial

/** The newest features that the pages use. docs/browsers.md gives the versions that have them all. */
export function isRecentBrowser() {
  return Boolean(
    window.HTMLDialogElement &&
      AbortSignal.prototype.throwIfAborted &&
      Array.prototype.findLast &&
      CSS.supports("height", "100dvh"),
  );
}

function windowFits(share = 1) {
  const { clientWidth, clientHeight } = document.documentElement; // on iOS, innerWidth changes with a pinch
  return clientWidth >= share * page.minWindow[0] && clientHeight >= share * page.minWindow[1];
}

async function wantsRetry(problem) {
  return (await ask(say("checking"), [paragraph(problem)], "try_again", "leave")) === "try_again";
}

async function playTestClip(player) {
  const { signal } = new AbortController();
  player.element.className = "test-clip";
  card(say("checking"), player.element);
  await localUrl(page.testClip); // a slow download is no fault of the device
  const timeout = sleep(PATIENCE_MS).then(() => Promise.reject(new Error("the clip did not start")));
  await Promise.race([player.start(signal), timeout]);
  await player.finished(signal);
}

async function checkPlayback() {
  const player = new Player();
  player.load({ file: page.testClip, seconds: 1 });
  for (;;) {
    try {
      await playTestClip(player);
      remember(PLAYS_KEY, true);
      return true;
    } catch (failure) {
      if (failure.name === "NotAllowedError") {
        if ((await ask(say("checking"), [element("p", {}, player.element)], "play", "leave")) === "leave") return false;
      } else if (await wantsRetry("playback_failed")) player.reload();
      else return false;
    }
  }
}

/**
 * Resolve to true once the device has passed, or to false if the worker gives up.
 * Someone who is `resuming` is spared the test clip in a browser that has played it.
 */
export async function checkDevice({ resuming }) {
  while (!windowFits()) {
    if (!(await wantsRetry("window_small"))) return false;
  }
  if (!page.testClip || (resuming && recall(PLAYS_KEY))) return true;
  return checkPlayback();
}

/** Cover the task for as long as the window is too small for it, until the signal aborts. */
export function watchWindow(signal) {
  let close = null;
  const look = () => {
    if (signal.aborted || windowFits(SLACK)) {
      close?.();
      close = null;
    } else {
      const wayOut = element("div", { className: "actions" }, leaveButton());
      close ??= openDialog(say("window_title"), [paragraph("window_small"), wayOut], { opaque: true });
    }
  };
  addEventListener("resize", look, { signal });
  signal.addEventListener("abort", look);
}
