// The frame that rating and pairwise trials share: stimuli that play, and a form that unlocks after them.

import { button, element, onKey, say } from "./page.js";
import { playThrough, takePlayers } from "./players.js";

/** Keep a value such as -3 or 70+ in its own direction inside right-to-left text. */
export const isolated = (value) => (document.dir === "rtl" ? `\u2068${value}\u2069` : value);

/**
 * Draw the trial, and resolve to its players once the form has unlocked.
 * `answer` returns the answer, or null while it is incomplete. `asks` replaces the prompt in an attention check.
 */
export async function showForm(
  { root, media, settings, record, signal, submit },
  { kind, labels, asks, fields, answer, extraButton },
) {
  const players = takePlayers(media, signal);
  const stopwatches = record.timeWatching(media.length);
  players.forEach((player, index) => {
    player.stopwatch = stopwatches[index];
    player.element.setAttribute(player.medium.seconds ? "aria-label" : "alt", say(labels[index]));
  });
  const stimuli = element("div", { className: "stimuli" }, ...players.map((player) => player.element));
  const hint = element("span", { className: "quiet" }, media.some((medium) => medium.seconds) && say("watch_first"));
  const goOn = () => fields.disabled || (answer() && submit(answer()));
  const next = button("next", goOn, "primary");
  const heading = element("h1", { tabIndex: -1, className: asks ? "asks" : "" }, asks || settings.prompt);
  const form = element(
    "div",
    { className: "answers" },
    heading,
    fields,
    element("div", { className: "actions" }, hint, extraButton, next),
  );
  fields.disabled = next.disabled = true;
  fields.addEventListener("input", () => {
    next.disabled = !answer();
  });
  onKey(signal, (event) => {
    if (event.key !== "Enter" || event.repeat || event.target.tagName === "BUTTON") return;
    event.preventDefault(); // or the same press would work a button of the next screen
    goOn();
  });
  root.replaceChildren(element("div", { className: `trial ${kind}` }, stimuli, form));
  heading.focus({ preventScroll: true });

  await playThrough(players, stimuli, record, signal);
  record.unlocked();
  hint.remove();
  fields.disabled = false;
  return { players, stimuli };
}
