// The controls for one answer: a question, or one row of a grid.
//
// Each function that draws returns { controls, read }. `read()` gives the answer as the server takes it, undefined
// while there is none, or MISTYPED.

import { isolated } from "../../worker/form.js";
import { element, say } from "../../worker/page.js";

export const MISTYPED = Symbol("mistyped");
const MAX_LISTED_OPTIONS = 15; // a longer single choice, as of a country, is a menu
const ZEROS = [0x660, 0x6f0, 0x966]; // Arabic, Persian and Devanagari keyboards type digits of their own

const checkedIn = (root) => [...root.querySelectorAll(":checked")].map((input) => Number(input.value));
const option = (input, words) => element("label", {}, input, element("span", {}, element("bdi", {}, words)));

function drawOptions({ offered, multiple, low, high }, name, className) {
  const type = multiple ? "checkbox" : "radio";
  const inputs = offered.map((_, value) => element("input", { type, name, value }));
  if (low) inputs[0].setAttribute("aria-label", `${offered[0]}, ${low}`);
  if (high) inputs.at(-1).setAttribute("aria-label", `${offered.at(-1)}, ${high}`);
  const options = element("div", { className }, ...inputs.map((input, index) => option(input, offered[index])));
  const ends = [element("span", {}, low), element("span", {}, high)];
  return {
    controls: [options, (low || high) && element("div", { className: "ends", "aria-hidden": true }, ...ends)],
    read() {
      const chosen = checkedIn(options);
      return multiple && chosen.length ? chosen : chosen[0];
    },
  };
}

function drawMenu({ offered }, name, described) {
  const entries = offered.map((words, value) => element("option", { value }, words));
  const nothing = element("option", { value: "" }, say("choose_from_list"));
  const menu = element("select", { name, ...described }, nothing, ...entries);
  return { controls: [menu], read: () => (menu.value ? Number(menu.value) : undefined) };
}

function plainDigit(digit) {
  const code = digit.codePointAt(0);
  const zero = ZEROS.find((first) => first <= code && code <= first + 9);
  return zero ? String(code - zero) : digit;
}

/** Decimals are counted as they are typed, so that 1,000 is never taken for the whole number 1. */
function parseNumber(typed, { range, decimals }) {
  const plain = typed
    .normalize("NFKC")
    .replace(/\p{Nd}/gu, plainDigit)
    .replace(/[,\u066b]/, ".")
    .replace("−", "-");
  const parts = /^[+-]?\d*(?:\.(\d+))?$/.exec(plain);
  const number = Number(plain);
  const fits = parts && (parts[1]?.length ?? 0) <= decimals && range[0] <= number && number <= range[1];
  return fits ? number : MISTYPED;
}

/** The words that say which numbers a question takes. */
export function numberRule({ range, decimals }) {
  const [low, high] = range.map(isolated);
  return say(decimals ? "decimal_number" : "whole_number", { low, high, decimals });
}

function drawNumber(question, name, described) {
  // An input of the type "number" changes under the mouse's wheel, and a phone's pad of digits has no minus sign.
  const pad = question.decimals ? "decimal" : "numeric";
  const inputMode = question.range[0] < 0 ? "text" : pad;
  const input = element("input", { name, inputMode, autocomplete: "off", dir: "ltr", maxLength: 20, ...described });
  return {
    controls: [input],
    read: () => (input.value.trim() ? parseNumber(input.value.trim(), question) : undefined),
  };
}

/** Take out what a database cannot store: NUL, and half of a character that the length limit has cut in two. */
export const storable = (text) => text.replace(/[\0\p{Surrogate}]/gu, "");

function drawText({ maxLength }, name, described) {
  const rows = maxLength > 100 ? 4 : 2;
  const area = element("textarea", { name, maxLength, rows, dir: "auto", autocomplete: "off", ...described });
  const counter = element("p", { className: "quiet counter" });
  return {
    controls: [area, counter],
    read() {
      counter.textContent = say("characters_used", { used: area.value.length, limit: maxLength });
      return storable(area.value).trim() || undefined;
    },
  };
}

function drawControls(question, name, described) {
  if (question.form === "text") return drawText(question, name, described);
  if (question.form === "number") return drawNumber(question, name, described);
  if (question.form === "scale") return drawOptions(question, name, "options scale");
  if (question.rows) return drawOptions(question, name, "options worded");
  if (question.multiple || question.offered.length <= MAX_LISTED_OPTIONS) return drawOptions(question, name, "listed");
  return drawMenu(question, name, described);
}

const hasBox = (input) => ["radio", "checkbox"].includes(input.type);

/** What a draft keeps of a control. */
const stateOf = (input) => (hasBox(input) ? input.checked : storable(input.value));

function setState(input, state) {
  if (hasBox(input)) input.checked = state === true;
  else input.value = state || "";
}

/** One answer's controls, with "prefer not to say" where the question offers it. */
export class Field {
  #beforeDeclining = [];

  /** `described` holds the ARIA attributes that tie the controls to their prompt and their hint. */
  constructor(question, name, described) {
    const { controls, read } = drawControls(question, name, described);
    Object.assign(this, { name, read });
    this.element = element("div", { className: "field" }, ...controls);
    const first = this.element.querySelector("input, select, textarea");
    this.hasRadios = first.type === "radio";
    if (hasBox(first)) {
      const role = this.hasRadios ? "radiogroup" : "group";
      for (const [attribute, value] of Object.entries({ role, ...described }))
        this.element.setAttribute(attribute, value);
    }
    if (question.mayDecline) {
      this.decline = element("input", { type: this.hasRadios ? "radio" : "checkbox", name });
      this.element.append(
        element("div", { className: "listed decline" }, option(this.decline, say("prefer_not_to_say"))),
      );
    }
    this.inputs = [...this.element.querySelectorAll("input, select, textarea")];
    this.element.addEventListener("input", ({ target }) => this.#followDeclining(target));
  }

  /** An answer and "prefer not to say" each take the other's place. Unticking that brings the answer back. */
  #followDeclining(changed) {
    if (!this.decline) return;
    if (changed !== this.decline) {
      this.decline.checked = false;
    } else if (changed.checked) {
      this.#beforeDeclining = this.state.slice(0, -1);
      this.state = this.inputs.map((input) => input === changed);
    } else {
      this.state = this.#beforeDeclining;
    }
  }

  get isDeclined() {
    return Boolean(this.decline?.checked);
  }

  get state() {
    return this.inputs.map(stateOf);
  }

  /** An empty list clears the field. */
  set state(states) {
    for (const [index, input] of this.inputs.entries()) setState(input, states[index]);
  }

  focus() {
    (this.inputs.find((input) => input.checked) ?? this.inputs[0]).focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "center" });
  }
}
