// A card that lies over the trial. While one is open, clips pause and keys answer nothing.

import { element, main } from "./page.js";

let lastFocused = null;
main.addEventListener("focusin", (event) => {
  lastFocused = event.target;
});

/** Back into the trial, since on the button that opened the dialog, Enter would open it again. */
function restoreFocus() {
  if (document.querySelector("dialog[open]")) return;
  const target = lastFocused?.isConnected ? lastFocused : main;
  target.focus({ preventScroll: true, focusVisible: false });
}

/**
 * Show a dialog, and return the function that closes it.
 * Escape and Enter close only one that is `dismissible`. An `opaque` one hides the page behind it.
 */
export function openDialog(title, content, { dismissible = false, opaque = false } = {}) {
  const heading = element("h1", { tabIndex: -1 }, title);
  const dialog = element("dialog", { className: "card", "aria-label": title }, heading, ...content);
  dialog.classList.toggle("opaque", opaque);
  const show = () => {
    dialog.showModal();
    heading.focus(); // the browser would focus the first button, and so scroll a long text to its end
    dialog.scrollTop = 0;
    document.dispatchEvent(new Event("dialogchange"));
  };
  const close = () => {
    dialog.close();
    dialog.remove();
    restoreFocus();
    document.dispatchEvent(new Event("dialogchange"));
  };
  dialog.addEventListener("keydown", (event) => {
    event.stopPropagation(); // the key that closes the dialog is no answer to the trial
    const closes = event.key === "Escape" || (event.key === "Enter" && event.target === heading);
    if (!closes) return;
    event.preventDefault();
    if (dismissible && !event.repeat) close();
  });
  // The browser has ways of its own to close a dialog, such as Android's back button.
  dialog.addEventListener("close", () => {
    if (dialog.isConnected) (dismissible ? close : show)();
  });
  document.body.append(dialog);
  show();
  return close;
}
