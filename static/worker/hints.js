// The lines under the instructions that say how to work the task on this device.

import { element, page, say } from "./page.js";

/** Return a paragraph for each of the task's hints. The server chooses them to fit the task's settings. */
export function hints() {
  const byTouch = matchMedia("(pointer: coarse)").matches;
  const { always, mouse, touch } = page.settings.hints;
  // A hint may name a button, as in {replay}.
  const paragraph = (word, className) => element("p", { className }, say(word, page.words));
  return [
    ...always.map((word) => paragraph(word, "")),
    ...(byTouch ? touch : mouse).map((word) => paragraph(word, "quiet")),
  ];
}
