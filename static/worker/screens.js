// The screens around the trials.

import { button, element, main, page, say } from "./page.js";

export const bar = document.getElementById("bar");

/** The server renders the study's Markdown, and escapes any HTML in it. */
function markdown(html) {
  const text = element("div", { innerHTML: html });
  // Leaving the page in mid-task would be confusing.
  for (const link of text.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  return text;
}

export function card(title, ...content) {
  const heading = element("h1", { tabIndex: -1 }, title);
  const preview = new URLSearchParams(location.search).get("pool") === "preview";
  bar.hidden = true;
  main.replaceChildren(
    element(
      "div",
      { className: "card" },
      preview && element("p", { className: "notice" }, say("preview")),
      heading,
      ...content,
    ),
  );
  heading.focus();
}

export const paragraph = (key) => element("p", {}, say(key));

/** Show a card with a button for each word, and resolve to the word that is pressed. */
export function ask(title, content, ...words) {
  return new Promise((resolve) => {
    const buttons = words.map((word, index) => button(word, () => resolve(word), index ? "" : "primary"));
    card(title, ...content, element("div", { className: "actions" }, ...buttons));
  });
}

export async function askConsent() {
  return (await ask(say("consent_title"), [markdown(page.consent)], "agree", "decline")) === "agree";
}

export function instructions() {
  const controls = `${page.kind}_controls`;
  return [markdown(page.instructions), controls in page.words && element("p", { className: "quiet" }, say(controls))];
}

export function openInstructions() {
  const close = element(
    "div",
    { className: "actions" },
    button("close", () => dialog.close(), "primary"),
  );
  const title = say("instructions_title");
  const dialog = element(
    "dialog",
    { className: "card", "aria-label": title, onclose: () => dialog.remove() },
    element("h1", {}, title),
    ...instructions(),
    close,
  );
  document.body.append(dialog);
  dialog.showModal();
}

function wayBack({ code, url, form }, codeWord) {
  const fields = Object.entries(form?.fields ?? {}).map(([name, value]) =>
    element("input", { type: "hidden", name, value }),
  );
  return [
    code && element("p", { className: "quiet" }, say(codeWord)),
    code && element("p", { className: "code" }, code),
    url &&
      element("div", { className: "actions" }, element("a", { className: "button primary", href: url }, say("return"))),
    form &&
      element(
        "form",
        { className: "actions", method: "post", action: form.action },
        ...fields,
        element("button", { className: "primary" }, say("submit")),
      ),
  ];
}

export function showComplete(ending) {
  card(say("complete_title"), paragraph("complete"), ...wayBack(ending, "code"));
}

export function showEnded({ reason, ending }) {
  card(say("ended_title"), paragraph(reason), !ending.url && paragraph("give_back"), ...wayBack(ending, "return_code"));
}

export function showFailure(failure) {
  card(
    say("error_title"),
    paragraph(failure.error === "bad_link" ? "bad_link" : "error"),
    element("p", { className: "quiet", lang: "en" }, failure.message),
  );
}
