// One face, and questions about it.
// Settings: prompt, questions ({ prompt, answers, keys, isScale, low, high }). Answer: { choices }, an index for each.

import { isolated, showForm } from "../worker/form.js";
import { button, element, say } from "../worker/page.js";
import { playThrough } from "../worker/players.js";
import { followTyping } from "../worker/typing.js";

/** The files to fetch ahead of a trial. */
export const files = (media) => media.map((medium) => medium.file);

/** An answer that is typed as itself needs no badge. `bdi` keeps "-3" and "0-10" whole in right-to-left text. */
function drawOption(answer, key, name, value) {
  const badge = key !== answer && element("kbd", { "aria-hidden": true }, key);
  return element(
    "label",
    {},
    element("input", { type: "radio", name, value }),
    element("span", {}, badge, element("bdi", {}, answer)),
  );
}

function drawQuestion({ prompt, answers, keys, isScale, low, high }, number) {
  const options = answers.map((answer, index) => drawOption(answer, keys[index], `question${number}`, index));
  return element(
    "div",
    { className: "question", role: "radiogroup", "aria-label": prompt },
    element("h2", {}, prompt),
    element("div", { className: isScale ? "options scale" : "options" }, ...options),
    (low || high) && element("div", { className: "ends" }, element("span", {}, low), element("span", {}, high)),
  );
}

const chosen = (group) => group.querySelector(":checked");

/**
 * Keys answer the question that is marked. After an answer, by key or by click, the mark goes to the next question that
 * has none, so no key changes an answer while a question is open. Return a function that puts the focus on the mark.
 */
function followAnswers(fields, groups, questions, signal) {
  let current = 0;
  const mark = (index) => {
    current = index;
    for (const [other, group] of groups.entries()) group.classList.toggle("current", other === index);
  };
  const focus = (options) => {
    const input = chosen(groups[current]) ?? groups[current].querySelector("input");
    input.focus({ focusVisible: false, ...options });
  };
  const moveOn = (options) => {
    const inTurn = groups.map((_, step) => (current + 1 + step) % groups.length);
    mark(inTurn.find((index) => !chosen(groups[index])) ?? current);
    focus(options);
  };

  for (const [index, group] of groups.entries()) {
    group.addEventListener("focusin", () => mark(index));
    group.addEventListener("click", (event) => {
      // Arrow keys click too, with a `detail` of 0, and must stay in their question.
      if (!event.detail || !event.target.matches("input")) return;
      mark(index);
      moveOn({ preventScroll: true }); // the page must not move under the pointer
    });
  }
  followTyping(signal, {
    allKeys: questions.flatMap((question) => question.keys),
    currentKeys: () => (fields.disabled ? [] : questions[current].keys),
    onChoice(index) {
      const input = groups[current].querySelectorAll("input")[index];
      input.checked = true;
      input.dispatchEvent(new Event("input", { bubbles: true }));
    },
    onDone: moveOn,
  });
  return focus;
}

/** Draw one trial. ../worker/run.js describes what it is given. */
export async function show(context) {
  const { trial, media, settings, record, signal } = context;
  const groups = settings.questions.map(drawQuestion);
  const fields = element("fieldset", { className: "questions" }, ...groups);
  const focus = followAnswers(fields, groups, settings.questions, signal);

  const checked = trial.role === "attention" && settings.questions[trial.detail.question];
  const asked = checked && { question: checked.prompt, answer: isolated(checked.answers[trial.detail.choice]) };
  const replay = button("replay");
  replay.disabled = true;
  const { players, stimuli } = await showForm(context, {
    kind: "rating",
    labels: ["the_face"],
    asks: asked && say("attention_choice", asked),
    fields,
    answer: () => (groups.every(chosen) ? { choices: groups.map((group) => Number(chosen(group).value)) } : null),
    extraButton: media[0].seconds && replay,
  });
  groups[0].classList.add("current");
  focus();
  replay.disabled = false;
  replay.onclick = async () => {
    record.replayed();
    focus({ preventScroll: true }); // a disabled button would swallow the keys
    replay.disabled = true;
    await playThrough(players, stimuli, record, signal);
    replay.disabled = false;
  };
}
