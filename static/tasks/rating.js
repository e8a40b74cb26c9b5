// One face, and questions about it.
// Settings: prompt, questions ({ prompt, answers, keys, isScale, isSlider, low, high }).
// A trial whose detail has `only` shows that one question. Answer: { choices }, an index for each question shown.

import { isolated, showForm } from "../worker/form.js";
import { button, element, say } from "../worker/page.js";
import { playThrough } from "../worker/players.js";
import { followTyping } from "../worker/typing.js";
import { drawSlider } from "./slider.js";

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

/** Like a slider, a row of options has an `element`, `chosen()` and `choose(index)`. */
function drawOptions({ prompt, answers, keys, isScale, low, high }, number) {
  const options = answers.map((answer, index) => drawOption(answer, keys[index], `question${number}`, index));
  const group = element(
    "div",
    { role: "radiogroup", "aria-label": prompt },
    element("div", { className: isScale ? "options scale" : "options" }, ...options),
    (low || high) && element("div", { className: "ends" }, element("span", {}, low), element("span", {}, high)),
  );
  const chosen = () => {
    const input = group.querySelector(":checked");
    return input && Number(input.value);
  };
  const choose = (index) => {
    const input = group.querySelectorAll("input")[index];
    input.checked = true;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return { element: group, chosen, choose };
}

function drawQuestion(question, number) {
  const { prompt, answers, keys, isSlider, low, high } = question;
  const field = isSlider ? drawSlider({ values: answers, label: prompt, low, high }) : drawOptions(question, number);
  const group = element("div", { className: "question" }, element("h2", {}, prompt), field.element);
  return { group, keys, chosen: field.chosen, choose: field.choose };
}

const isOpen = (question) => question.chosen() === null;

/**
 * Keys answer the question that is marked. After an answer, by key or by click, the mark goes to the next question that
 * has none, so no key changes an answer while a question is open. A slider that was dragged keeps the mark, so that the
 * arrow keys can adjust it. Return a function that puts the focus on the mark.
 */
function followAnswers(fields, questions, signal) {
  const groups = questions.map((question) => question.group);
  let current = 0;
  const mark = (index) => {
    current = index;
    for (const [other, group] of groups.entries()) group.classList.toggle("current", other === index);
  };
  const focus = (options) => {
    const input = groups[current].querySelector(":checked") ?? groups[current].querySelector("input");
    input.focus({ focusVisible: false, ...options });
  };
  const moveOn = (options) => {
    const inTurn = groups.map((_, step) => (current + 1 + step) % groups.length);
    mark(inTurn.find((index) => isOpen(questions[index])) ?? current);
    focus(options);
  };

  for (const [index, group] of groups.entries()) {
    group.addEventListener("focusin", () => mark(index));
    group.addEventListener("click", (event) => {
      // Arrow keys click too, with a `detail` of 0, and must stay in their question.
      if (!event.detail || !event.target.matches("[type=radio]")) return;
      mark(index);
      moveOn({ preventScroll: true }); // the page must not move under the pointer
    });
  }
  followTyping(signal, {
    allKeys: questions.flatMap((question) => question.keys),
    currentKeys: () => (fields.disabled ? [] : questions[current].keys),
    onChoice: (index) => questions[current].choose(index),
    onDone: moveOn,
  });
  return focus;
}

/** Draw one trial. ../worker/run.js describes what it is given. */
export async function show(context) {
  const { trial, media, settings, record, signal } = context;
  const only = trial.detail?.only;
  const shown = only === undefined ? settings.questions : [settings.questions[only]];
  const questions = shown.map(drawQuestion);
  const fields = element("fieldset", { className: "questions" }, ...questions.map((question) => question.group));
  const focus = followAnswers(fields, questions, signal);

  const checked = trial.role === "attention" && shown[trial.detail.question];
  const asked = checked && { question: checked.prompt, answer: isolated(checked.answers[trial.detail.choice]) };
  const replay = button("replay");
  replay.disabled = true;
  const { players, stimuli } = await showForm(context, {
    kind: "rating",
    labels: ["the_face"],
    asks: asked && say("attention_choice", asked),
    fields,
    answer: () => (questions.some(isOpen) ? null : { choices: questions.map((question) => question.chosen()) }),
    extraButton: media[0].seconds && !media[0].exposureMs && replay,
  });
  questions[0].group.classList.add("current");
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
