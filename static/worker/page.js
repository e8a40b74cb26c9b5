// What the server put in the page, and the helpers that every screen uses.

export const page = JSON.parse(document.getElementById("page").textContent);
export const main = document.getElementById("main");

/** Return one of the study's words, with its {placeholders} filled in. */
export function say(key, values = {}) {
  return page.words[key].replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}

/** Make an element. Children that are strings stay text. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "role" || name.startsWith("aria-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.filter(Boolean));
  return made;
}

export function button(key, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, say(key));
}

export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Whether the worker cannot see the trial, because the tab is hidden or a dialog lies over it. */
export function isCovered() {
  return document.hidden || document.querySelector("dialog[open]") !== null;
}

export function onCoverChange(signal, handle) {
  for (const type of ["visibilitychange", "dialogchange"]) document.addEventListener(type, handle, { signal });
}

/** Handle key presses until the trial ends, except while a dialog is open. */
export function onKey(signal, handle) {
  const listener = (event) => document.querySelector("dialog[open]") || event.altKey || handle(event);
  addEventListener("keydown", listener, { signal });
}

/** The digit of a key press, also on layouts whose top row needs Shift. */
export function digitOf(event) {
  if (event.ctrlKey || event.metaKey || event.repeat) return null;
  const digit = /^\d$/.test(event.key) ? event.key : /^Digit(\d)$/.exec(event.code)?.[1];
  return digit === undefined ? null : Number(digit);
}
