// Two faces side by side, and a slider with no default value.
// Settings: prompt, scale ([lowest, highest]), keys (one for each value), low and high (the ends' labels).
// Answer: { rating }.

import { isolated, showForm } from "../worker/form.js";
import { element, say } from "../worker/page.js";
import { followTyping } from "../worker/typing.js";
import { drawSlider } from "./slider.js";

/** The files to fetch ahead of a trial. */
export const files = (media) => media.map((medium) => medium.file);

/** Draw one trial. ../worker/run.js describes what it is given. */
export async function show(context) {
  const { trial, settings, signal } = context;
  const [lowest, highest] = settings.scale;
  const values = Array.from({ length: highest - lowest + 1 }, (_, index) => String(lowest + index));
  const slider = drawSlider({ values, label: settings.prompt, low: settings.low, high: settings.high });
  const fields = element("fieldset", {}, slider.element);
  followTyping(signal, {
    allKeys: settings.keys,
    currentKeys: () => (fields.disabled ? [] : settings.keys),
    onChoice: slider.choose,
  });

  const { players } = await showForm(context, {
    kind: "pairwise",
    labels: ["left_face", "right_face"],
    asks: trial.role === "attention" && say("attention_slider", { value: isolated(trial.detail) }),
    fields,
    answer: () => (slider.chosen() === null ? null : { rating: lowest + slider.chosen() }),
  });
  for (const player of players) player.loop();
  slider.input.focus({ focusVisible: false });
}
