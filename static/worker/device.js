// Find out whether this device can do the task, before it takes a place.

import { localUrl } from "./files.js";
import { element, page, say, sleep } from "./page.js";
import { Player } from "./players.js";
import { ask, card, paragraph } from "./screens.js";

const PATIENCE_MS = 10000;

async function playTestClip(player) {
  const { signal } = new AbortController();
  player.element.className = "test-clip";
  card(say("checking"), player.element);
  await localUrl(page.testClip).catch(() => {}); // a slow download is no fault of the device
  const timeout = sleep(PATIENCE_MS).then(() => Promise.reject(new Error("the clip did not start")));
  await Promise.race([player.start(signal), timeout]);
  await player.finished(signal);
}

/** Resolve to true once the device has passed, or to false if the worker gives up. */
export async function checkDevice() {
  const retry = async (problem) =>
    (await ask(say("checking"), [paragraph(problem)], "try_again", "leave")) === "try_again";
  while (innerWidth < page.minWindow[0] || innerHeight < page.minWindow[1]) {
    if (!(await retry("window_small"))) return false;
  }
  if (!page.testClip) return true;
  const player = new Player();
  player.load({ file: page.testClip, seconds: 1 });
  for (;;) {
    try {
      await playTestClip(player);
      return true;
    } catch (failure) {
      if (failure.name === "NotAllowedError") {
        if ((await ask(say("checking"), [element("p", {}, player.element)], "play", "leave")) === "leave") return false;
      } else if (await retry("playback_failed")) player.reload();
      else return false;
    }
  }
}
