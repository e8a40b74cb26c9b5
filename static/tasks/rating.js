// One face, and questions about it.
// Settings: prompt, questions ({ prompt, answers, isScale, low, high }). Answer: { choices }, an index for each.

import { showForm } from "../worker/form.js";
import { button, digitOf, element, onKey, say } from "../worker/page.js";
import { playThrough } from "../worker/players.js";

export const files = (media) => media.map((medium) => medium.file);

function drawQuestion({ prompt, answers, isScale, low, high }, number) {
  const options = answers.map((answer, index) =>
    element(
      "label",
      {},
      element("input", { type: "radio", name: `question${number}`, value: index }),
      !isScale && index < 10 && element("kbd", { "aria-hidden": true }, String((index + 1) % 10)),
      answer,
    ),
  );
  return element(
    "div",
    { className: "question", role: "radiogroup", "aria-label": prompt },
    element("h2", {}, prompt),
    element("div", { className: isScale ? "options scale" : "options" }, ...options),
    (low || high) && element("div", { className: "ends" }, element("span", {}, low), element("span", {}, high)),
  );
}

/** On a scale a key is its own number, and otherwise it counts the options. 0 stands for 10. */
function optionFor(digit, { answers, isScale }) {
  if (!isScale) return (digit + 9) % 10;
  return answers.indexOf(digit === 0 && !answers.includes("0") ? "10" : String(digit));
}

export async function show(context) {
  const { trial, media, settings, record, signal } = context;
  const groups = settings.questions.map(drawQuestion);
  const fields = element("fieldset", { className: "questions" }, ...groups);
  const chosen = (group) => group.querySelector(":checked");
  const focus = (group) => (chosen(group) ?? group.querySelector("input")).focus({ focusVisible: false });

  onKey(signal, (event) => {
    const digit = digitOf(event);
    if (digit === null || fields.disabled) return;
    const focused = groups.findIndex((group) => group.contains(document.activeElement));
    const index =
      focused >= 0
        ? focused
        : Math.max(
            0,
            groups.findIndex((group) => !chosen(group)),
          );
    const option = groups[index].querySelectorAll("input")[optionFor(digit, settings.questions[index])];
    option?.click();
    if (option) focus(groups[index + 1] ?? groups[index]);
  });

  const checked = trial.role === "attention" && settings.questions[trial.detail.question];
  const replay = button("replay");
  replay.disabled = true;
  const { players, stimuli } = await showForm(context, {
    kind: "rating",
    labels: ["the_face"],
    asks:
      checked && say("attention_choice", { question: checked.prompt, answer: checked.answers[trial.detail.choice] }),
    fields,
    answer: () => (groups.every(chosen) ? { choices: groups.map((group) => Number(chosen(group).value)) } : null),
    extraButton: media[0].seconds && replay,
  });
  focus(groups[0]);
  replay.disabled = false;
  replay.onclick = async () => {
    record.replayed();
    replay.disabled = true;
    await playThrough(players, stimuli, record, signal);
    replay.disabled = false;
  };
}
