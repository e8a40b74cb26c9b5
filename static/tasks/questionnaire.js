// A page of questions, with no stimuli.
// Settings: prompt, attempts, questions (see `_for_browser` in webapp/tasks/questionnaire.py).
// Answer: { answers, declined }, by the name of each question or row of a grid that is shown.

import { button, element, say } from "../worker/page.js";
import { Field, MISTYPED, numberRule } from "./questionnaire/fields.js";

/** The files to fetch ahead of a trial. */
export const files = () => [];

function hintOf(question) {
  if (question.form === "number") return numberRule(question);
  return question.multiple ? say("choose_several") : "";
}

/** One question on the page, with a field for its answer or for each row of its grid. */
class Block {
  constructor(question, index, onChange) {
    this.question = question;
    const id = `question-${index}`;
    const mark = question.optional && element("span", { className: "quiet" }, ` ${say("optional_question")}`);
    const heading = element("h2", { id }, question.prompt, mark);
    this.hint = element("p", { id: `${id}-hint`, className: "quiet" }, hintOf(question));
    this.problem = element("p", { id: `${id}-problem`, className: "problem" });
    const describedBy = { "aria-describedby": `${this.hint.id} ${this.problem.id}` };

    this.fields = [];
    const rows = (question.rows ?? [question]).map((row, number) => {
      const label = question.rows && element("p", { id: `${id}-${number}` }, row.prompt);
      const labelledBy = { "aria-labelledby": label ? `${id} ${label.id}` : id };
      const field = new Field(question, row.name, { ...labelledBy, ...describedBy });
      this.fields.push(field);
      return label ? element("div", { className: "grid-row" }, label, field.element) : field.element;
    });
    // A radio button cannot be unchecked by itself.
    this.clear = question.optional && this.fields[0].hasRadios && button("clear_answer", null, "clear");
    if (this.clear) {
      this.clear.onclick = () => {
        for (const field of this.fields) field.state = [];
        this.fields[0].focus();
        onChange();
      };
    }
    this.element = element("section", { oninput: onChange }, heading, this.hint, this.problem, ...rows, this.clear);
  }

  /** Add this question's answers to those `given` so far, or hide it if they say so. */
  addTo(given) {
    this.element.hidden = !this.question.showIf.every((condition) => isMet(condition, given.answers[condition.name]));
    this.faulty = [];
    if (this.element.hidden) return;
    for (const field of this.fields) {
      const value = field.read();
      if (field.isDeclined) given.declined.push(field.name);
      else if (value === MISTYPED || (value === undefined && !this.question.optional)) this.faulty.push(field);
      else if (value !== undefined) given.answers[field.name] = value;
    }
    if (this.clear) this.clear.disabled = !this.element.querySelector(":checked");
  }

  /** Mark what is wrong, or take the marks away once it is mended. */
  showProblem() {
    const isMistyped = this.faulty[0]?.read() === MISTYPED;
    const lacking = say(this.question.rows ? "rows_needed" : "answer_needed");
    const words = isMistyped ? numberRule(this.question) : lacking;
    this.problem.textContent = this.faulty.length ? words : "";
    this.hint.hidden = isMistyped;
    for (const field of this.fields) field.element.classList.toggle("faulty", this.faulty.includes(field));
  }
}

function isMet({ range, indices }, value) {
  if (value === undefined) return false;
  return range ? range[0] <= value && value <= range[1] : [value].flat().some((index) => indices.includes(index));
}

/** Enter leads from field to field, and then to Next, so that it never sends off a question that was not seen. */
function followEnter(event, blocks, next) {
  if (event.key !== "Enter" || event.isComposing || event.target.tagName !== "INPUT") return;
  event.preventDefault();
  if (event.repeat) return;
  const shown = blocks.filter((block) => !block.element.hidden).flatMap((block) => block.fields);
  const current = shown.findIndex((field) => field.inputs.includes(event.target));
  (shown[current + 1] ?? next).focus();
}

/** Draw the page. ../worker/run.js describes what it is given. */
export function show({ root, trial, settings, draft, keepDraft, submit }) {
  const { attempt } = trial.detail;
  const questions = settings.questions.filter((question) => attempt === 1 || question.isCheck);
  const blocks = questions.map((question, index) => new Block(question, index, onChange));
  const fields = blocks.flatMap((block) => block.fields);
  let edits = draft?.edits ?? 0;

  function collect() {
    // With no prototype, a question may be called "constructor".
    const given = { answers: Object.create(null), declined: [] };
    for (const block of blocks) block.addTo(given);
    return given;
  }

  function onChange() {
    collect();
    for (const block of blocks) if (block.problem.textContent) block.showProblem();
    edits++;
    keepDraft({ edits, fields: fields.map((field) => field.state) }, edits);
  }

  function goOn() {
    const given = collect();
    for (const block of blocks) block.showProblem();
    const [faulty] = blocks.flatMap((block) => block.faulty);
    if (faulty) faulty.focus();
    else submit(given);
  }

  for (const [index, field] of fields.entries()) field.state = draft?.fields[index] ?? [];
  collect();
  const heading = element("h1", { tabIndex: -1 }, settings.prompt || say("questions_title"));
  const next = button("next", goOn, "primary");
  next.onkeydown = (event) => !(event.repeat && event.key === "Enter"); // an Enter that is held down presses nothing
  const tries = { attempt, attempts: settings.attempts };
  root.replaceChildren(
    element(
      "div",
      { className: "card questionnaire", onkeydown: (event) => followEnter(event, blocks, next) },
      heading,
      attempt > 1 && element("p", { className: "notice" }, say("not_all_right", tries)),
      ...blocks.map((block) => block.element),
      element("div", { className: "actions" }, next),
    ),
  );
  heading.focus({ preventScroll: true });
  root.scrollTop = 0;
}
