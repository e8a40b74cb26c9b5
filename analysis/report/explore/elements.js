/** Make elements and labelled controls. Text always goes in as text, never as markup. */

/** Return an element with these attributes and children, which are elements or strings. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Return a control with its label above it. */
export function labelled(label, ...controls) {
  return element("label", { class: "explore-field" }, element("span", {}, label), ...controls);
}

/** Replace the options of a `select`. Its choice stays if an option has the same text. */
export function setOptions(select, texts) {
  const chosen = select.selectedOptions[0]?.textContent;
  select.replaceChildren(...texts.map((text) => element("option", {}, text)));
  select.selectedIndex = Math.max(texts.indexOf(chosen), 0);
}

/** Return a `select` of these texts, which calls `onChange` with the index of the chosen one. */
export function menu(texts, onChange) {
  const select = element("select");
  setOptions(select, texts);
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return select;
}

/** Return a button that calls `onClick`. */
export function button(text, onClick, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, text);
  made.addEventListener("click", onClick);
  return made;
}

/** Call `start` once, when an element first comes near the screen. */
export function whenNear(target, start) {
  const observer = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && begin(), {
    rootMargin: "600px",
  });
  function begin() {
    observer.disconnect();
    start();
  }
  observer.observe(target);
}
