// A worker's visit: arrive, consent, check the device, take a place, do the trials, and leave.

import { checkDevice } from "./device.js";
import { post, Refusal } from "./network.js";
import { Outbox } from "./outbox.js";
import { page, say } from "./page.js";
import { runSession } from "./run.js";
import { askConsent, card, instructions, paragraph, showComplete, showEnded, showFailure } from "./screens.js";
import { forget, recall, remember } from "./storage.js";

const api = `/api/tasks/${page.name}`;
const BROWSER_KEY = "facespace:browser";
const ticketKey = `facespace:ticket:${page.name}${location.search}`;

/** Stands in for a recruiter's id when the link has none. The history keeps it where storage is forbidden. */
function browserId() {
  const fresh = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const id = recall(BROWSER_KEY) ?? history.state?.browser ?? fresh();
  remember(BROWSER_KEY, id);
  history.replaceState({ ...history.state, browser: id }, "");
  return id;
}

async function arrive() {
  const query = Object.fromEntries(new URLSearchParams(location.search));
  const ticket = recall(ticketKey) ?? history.state?.ticket;
  const body = { query, browser_id: browserId() };
  const reply = await post(`${api}/arrive`, { ...body, ticket }).catch((refusal) => {
    if (!ticket) throw refusal;
    return post(`${api}/arrive`, body); // the server's key has changed, but the link may still be good
  });
  if (reply.ticket) {
    remember(ticketKey, reply.ticket);
    history.replaceState({ ...history.state, ticket: reply.ticket }, "");
  }
  return reply;
}

async function enter(ticket) {
  if (!(await askConsent())) return post(`${api}/leave`, { ticket, reason: "no_consent" });
  if (!(await checkDevice())) return post(`${api}/leave`, { ticket, reason: "device" });
  card(say("loading"));
  return post(`${api}/join`, { ticket });
}

async function fetchSession(participant) {
  const { session } = await arrive();
  if (session?.participant !== participant)
    throw new Refusal({ error: "unknown_participant", reason: "the session is gone" });
  return session;
}

async function visit() {
  let reply = await arrive();
  if (reply.state === "looking") return card(say("instructions_title"), ...instructions(), paragraph("accept_first"));
  if (reply.state === "new") reply = await enter(reply.ticket);
  if (reply.state === "ended") return showEnded(reply);

  const { session } = reply;
  // Someone who began in an earlier wave carries on under that wave's design.
  Object.assign(page, session.task, { instructions: session.instructions });
  const outbox = new Outbox(session, () => fetchSession(session.participant));
  if (!session.ending) await runSession(outbox);
  showComplete(session.ending);
  if (page.sharedComputer) {
    // The next person at this computer starts afresh.
    forget(BROWSER_KEY);
    forget(ticketKey);
    history.replaceState(null, "");
  }
}

visit().catch(showFailure);
