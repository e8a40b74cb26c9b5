// Two faces side by side, and a slider with no default value.
// Settings: prompt, scale ([lowest, highest]), keys (one for each value), low and high (the ends' labels).
// Answer: { rating }.

import { isolated, showForm } from "../worker/form.js";
import { element, say } from "../worker/page.js";
import { followTyping } from "../worker/typing.js";

const MAX_TICKS = 15;
const MOVING_KEYS = /^(Arrow|Page|Home$|End$| $)/;

/** The files to fetch ahead of a trial. */
export const files = (media) => media.map((medium) => medium.file);

/** Draw one trial. ../worker/run.js describes what it is given. */
export async function show(context) {
  const { trial, settings, signal } = context;
  const [lowest, highest] = settings.scale;
  const values = Array.from({ length: highest - lowest + 1 }, (_, index) => lowest + index);
  const ticks = (values.length <= MAX_TICKS ? values : [lowest, highest]).map((value) =>
    element("span", {}, String(value)),
  );
  const readout = element("span", { className: "chosen" });
  const slider = element("input", {
    type: "range",
    min: lowest,
    max: highest,
    value: Math.floor((lowest + highest) / 2),
    className: "untouched",
    "aria-label": settings.prompt,
    "aria-valuetext": say("no_answer"),
  });
  const fields = element(
    "fieldset",
    { className: "slider" },
    slider,
    element(
      "div",
      { className: "ticks", "aria-hidden": true },
      ticks[0],
      values.length > MAX_TICKS && readout,
      ...ticks.slice(1),
    ),
    element("div", { className: "ends" }, element("span", {}, settings.low), element("span", {}, settings.high)),
  );

  let rating = null;
  slider.addEventListener("input", () => {
    rating = slider.valueAsNumber;
    slider.className = "";
    slider.removeAttribute("aria-valuetext");
    readout.textContent = rating;
    for (const tick of ticks) tick.className = tick.textContent === slider.value ? "chosen" : "";
  });
  const choose = (value) => {
    if (fields.disabled) return;
    slider.value = value;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
  };
  // Choosing the hidden thumb's own value moves nothing, and must count all the same.
  slider.addEventListener("pointerup", () => choose(slider.value));
  slider.addEventListener("keyup", (event) => MOVING_KEYS.test(event.key) && choose(slider.value));
  // Some touch browsers ignore a tap on the track.
  slider.addEventListener("pointerdown", (event) => {
    const { left, width, height } = slider.getBoundingClientRect();
    const thumb = Math.min(height, ticks[0].offsetWidth);
    choose(Math.round(lowest + ((event.clientX - left - thumb / 2) / (width - thumb)) * (highest - lowest)));
  });
  for (const tick of ticks) tick.onclick = () => choose(tick.textContent);
  followTyping(signal, {
    allKeys: settings.keys,
    currentKeys: () => (fields.disabled ? [] : settings.keys),
    onChoice: (index) => choose(values[index]),
  });

  const { players } = await showForm(context, {
    kind: "pairwise",
    labels: ["left_face", "right_face"],
    asks: trial.role === "attention" && say("attention_slider", { value: isolated(trial.detail) }),
    fields,
    answer: () => (rating === null ? null : { rating }),
  });
  for (const player of players) player.loop();
  slider.focus({ focusVisible: false });
}
