// Three faces, of which one press chooses one: the odd one out, or that of two which is more like the sample on top.
// Settings: prompt, rule ("odd" or "match"). Answer: { choice }, the position among the three, from 0.

import { digitOf, element, onKey, say, sleep } from "../worker/page.js";
import { playThrough, takePlayers } from "../worker/players.js";

const SETTLE_MS = 300; // so that the second half of a double click does not answer the next trial
const POSITIONS = { odd: ["left", "middle", "right"], match: ["top", "left", "right"] };

/** The files to fetch ahead of a trial. */
export const files = (media) => media.map((medium) => medium.file);

function drawOption(player, label, key, onclick) {
  const badge = element("kbd", {}, String(key));
  const properties = { type: "button", className: "option", disabled: true, onclick };
  return element("button", { ...properties, "aria-label": `${label} ${key}` }, player.element, badge);
}

/** A number chooses at once. Arrows move between the options, and Enter or Space then chooses. */
function followKeys(options, signal) {
  onKey(signal, (event) => {
    // A key that is held down must not answer trial after trial.
    if (event.repeat && options.includes(event.target)) event.preventDefault();
    const option = options[digitOf(event) - 1];
    if (option && !option.disabled) option.onclick(); // click() would count as a script's
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const current = options.indexOf(document.activeElement);
    const next = current < 0 ? Math.min(step, 0) : (current + step) % options.length;
    options.at(next).focus();
  });
}

/** Draw one trial. ../worker/run.js describes what it is given. */
export async function show({ root, trial, media, settings, record, signal, submit }) {
  const positions = POSITIONS[settings.rule];
  const firstOption = settings.rule === "match" ? 1 : 0;
  const players = takePlayers(media, signal);
  const stopwatches = record.timeWatching(media.length);
  const faces = players.map((player, index) => {
    const label = say(`${positions[index]}_face`);
    player.stopwatch = stopwatches[index];
    player.element.setAttribute(player.medium.seconds ? "aria-label" : "alt", label);
    if (index < firstOption) return element("div", { className: "option sample" }, player.element);
    return drawOption(player, label, index - firstOption + 1, () => submit({ choice: index }));
  });
  const options = faces.slice(firstOption);

  const asks = trial.role === "attention" && say(`attention_${positions[trial.detail]}`);
  const heading = element("h1", { tabIndex: -1, className: asks ? "asks" : "" }, asks || settings.prompt);
  const hint = element("span", { className: "quiet" }, media.some((medium) => medium.seconds) && say("watch_first"));
  const stimuli = element("div", { className: `stimuli ${settings.rule}` }, ...faces);
  const question = element("div", { className: "answers" }, heading, hint);
  root.replaceChildren(element("div", { className: "trial triplet" }, question, stimuli));
  heading.focus({ preventScroll: true });
  followKeys(options, signal);

  const settled = sleep(SETTLE_MS);
  await playThrough(players, stimuli, record, signal);
  record.unlocked();
  await settled;
  if (signal.aborted) return; // the players may already belong to another trial
  hint.classList.add("done");
  for (const option of options) option.disabled = false;
  for (const player of players) player.loop();
}
