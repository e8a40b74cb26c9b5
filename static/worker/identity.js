// Who is at this browser, and on a shared computer whether it is still the same person.

import { openDialog } from "./dialog.js";
import { post } from "./network.js";
import { button, element, page, say } from "./page.js";
import { paragraph } from "./screens.js";
import { identityStorage } from "./storage.js";

const AWAY_MS = 3 * 60 * 1000; // long enough for one person to leave and the next to sit down
const LOOK_EVERY_MS = 5000;

// On a shared computer, whoever opens another task may be another person.
const browserKey = page.sharedComputer ? `facespace:browser:${page.name}` : "facespace:browser";
const ticketKey = `facespace:ticket:${page.name}${location.search}`;

/** The history keeps a value where storage is forbidden. */
function keep(key, name, value) {
  identityStorage.remember(key, value);
  history.replaceState({ ...history.state, [name]: value }, "");
}

/** Stands in for a recruiter's id when the link has none. */
function browserId() {
  const fresh = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const id = identityStorage.recall(browserKey) ?? history.state?.browser ?? fresh();
  keep(browserKey, "browser", id);
  return id;
}

/** Tell the server who is here, and resolve to its reply: a state, a ticket and any session. */
export async function arrive() {
  const path = `/api/tasks/${page.name}/arrive`;
  const query = Object.fromEntries(new URLSearchParams(location.search));
  const ticket = identityStorage.recall(ticketKey) ?? history.state?.ticket;
  const body = { query, browser_id: browserId() };
  const reply = await post(path, { ...body, ticket }).catch((refusal) => {
    if (!ticket) throw refusal;
    return post(path, body); // the server's key or recruiters have changed, but the link may still be good
  });
  if (reply.ticket) keep(ticketKey, "ticket", reply.ticket);
  return reply;
}

/** The next visit from this tab is a new person's, unless the link itself holds an id. */
export function forgetPerson() {
  for (const key of [browserKey, ...identityStorage.keysFrom(`facespace:ticket:${page.name}`)]) {
    identityStorage.forget(key);
  }
  history.replaceState(null, "");
}

/** Resolve if the same person is still here. For someone else it never does, and the page starts afresh. */
export function confirmPerson() {
  return new Promise((resolve) => {
    const same = () => {
      close();
      resolve();
    };
    const other = () => {
      forgetPerson();
      if (page.linkHasId) openDialog(say("who_title"), [paragraph("own_link")], { opaque: true });
      else location.reload();
    };
    const choices = element("div", { className: "actions" }, button("someone_new", other), button("same_person", same));
    const close = openDialog(say("who_title"), [paragraph("who"), choices], { opaque: true });
  });
}

/** Ask who is here whenever nobody has touched the page for a while, until the signal aborts. */
export function watchForAbsence(signal) {
  let lastInput = Date.now(); // unlike performance.now(), this runs on while the computer sleeps
  let asking = false;
  const look = async () => {
    if (asking || Date.now() - lastInput < AWAY_MS) return;
    asking = true;
    await confirmPerson();
    lastInput = Date.now();
    asking = false;
  };
  const noteInput = () => {
    look(); // timers stand still in a computer that sleeps, so the next person's first move may come before them
    lastInput = Date.now();
  };
  for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
    addEventListener(type, noteInput, { signal, capture: true, passive: true });
  }
  const timer = setInterval(look, LOOK_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
