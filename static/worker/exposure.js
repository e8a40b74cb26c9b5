// A fixation cross and a set exposure time. Both are counted in the display's frames, and not by a timer.

import { button, element, isCovered, onCoverChange } from "./page.js";

const FRAMES_TO_TIME = 5; // from which the length of a frame is known
const BAR = "linear-gradient(black, black) center";
const CROSS_STYLE = {
  position: "absolute",
  inset: "0",
  background: `${BAR} / 32px 4px no-repeat, ${BAR} / 4px 32px no-repeat`,
  pointerEvents: "none",
};

/** Resolve to the time of the next frame. What is changed straight afterwards is drawn in that frame. */
const nextFrame = () => new Promise(requestAnimationFrame);

/** Hidden stimuli keep their room, so that nothing moves when they appear. */
export function setVisible(players, isVisible) {
  for (const player of players) player.element.style.visibility = isVisible ? "" : "hidden";
}

/** Resolve to the length of the display's frames. The shortest is taken, since a busy computer skips some. */
async function frameLength() {
  let shortest = Infinity;
  let last = await nextFrame();
  for (let count = 0; count < FRAMES_TO_TIME; count++) {
    const now = await nextFrame();
    shortest = Math.min(shortest, now - last);
    last = now;
  }
  return shortest;
}

/**
 * Call `draw(true)` in one frame, and `draw(false)` in the frame that is nearest to `ms` later.
 * Resolve to how long that was, and to whether it was whole: it ends early if it is covered or `signal` aborts.
 */
async function hold(ms, frameMs, draw, signal) {
  const start = await nextFrame();
  if (isCovered() || signal.aborted) return { ms: 0, frames: 0, isWhole: false };
  const holding = new AbortController();
  let cutAt = null;
  const cut = () => {
    cutAt ??= performance.now();
    draw(false); // at once, since a hidden tab gets no more frames
  };
  onCoverChange(holding.signal, () => isCovered() && cut());
  signal.addEventListener("abort", cut, { signal: holding.signal });
  draw(true);
  let frames = 0;
  let now;
  do {
    now = await nextFrame();
    frames++;
  } while (cutAt === null && now - start < ms - frameMs / 2);
  holding.abort();
  if (cutAt === null) draw(false);
  return { ms: (cutAt ?? now) - start, frames, isWhole: cutAt === null };
}

/** Show the cross in `holder` until it has been in view for `ms` on end. Resolve to the length of a frame. */
export async function fixate(ms, holder, signal) {
  const cross = element("div", { className: "fixation" });
  Object.assign(cross.style, CROSS_STYLE);
  const draw = (isOn) => isOn && holder.append(cross);
  try {
    for (;;) {
      const frameMs = await frameLength();
      signal.throwIfAborted();
      if (isCovered()) continue;
      // The stimuli come a frame later, in the cross's place.
      if (!ms || (await hold(ms - frameMs, frameMs, draw, signal)).isWhole) return frameMs;
    }
  } finally {
    requestAnimationFrame(() => cross.remove());
  }
}

/** A second look waits for a click, so that the worker is ready for it and no two windows take turns for ever. */
function askForAnotherLook(holder) {
  return new Promise((resolve) => {
    const box = element("div", { className: "intervention" });
    const again = button("look_again", () => resolve(box.remove()), "primary");
    box.append(again);
    holder.append(box);
    again.focus();
  });
}

/** Show the players' stimuli for their set time, after the cross. Resolve once one look was whole. */
export async function expose(players, holder, record, signal) {
  const { fixationMs, exposureMs } = players[0].medium;
  const draw = (isOn) => {
    setVisible(players, isOn);
    if (!isOn) for (const player of players) player.stop();
  };
  for (;;) {
    // A tab in the background must count no look. The tab in front does, and this one then draws the trial afresh.
    while (isCovered() && !signal.aborted) await nextFrame();
    signal.throwIfAborted();
    if (record.looks) await askForAnotherLook(holder);
    signal.throwIfAborted();
    // The look is noted before the cross, so that storing it delays no frame and no reload can outrun it.
    record.beginLook(exposureMs);
    let look = { ms: 0, frames: 0 };
    try {
      const frameMs = await fixate(fixationMs, holder, signal);
      await Promise.all(players.map((player) => player.start(signal)));
      // A clip that fails or freezes ends the look. One that is over keeps its last frame.
      const failing = new AbortController();
      signal.addEventListener("abort", () => failing.abort(signal.reason));
      for (const player of players) player.finished(failing.signal).catch((failure) => failing.abort(failure));
      look = await hold(exposureMs, frameMs, draw, failing.signal);
      failing.signal.throwIfAborted();
      failing.abort(); // the clips are watched no longer
    } finally {
      if (!signal.aborted) record.endLook(exposureMs, look);
    }
    for (const player of players) player.stop();
    if (look.isWhole) return;
  }
}
