// Run a session's trials. The module in ../tasks/ for the task's kind draws each one.
//
// That module exports `files(media)`, the names to fetch ahead of a trial, and `show(context)`. The context has:
//   root, tools       the elements to draw in: the page's body, and the bar above it
//   trial, media      the trial's `role` and `detail`, and each stimulus's `file`, `thumbnail` and `seconds`
//   settings          what the kind's `browser_settings` returned on the server
//   record            the trial's times and counts (record.js)
//   signal            aborts when the trial is over
//   draft, keepDraft  the state that an earlier page kept, and `keepDraft(state, work)` to keep the next
//   submit(answer)    ends the trial

import { preload } from "./files.js";
import { button, element, main, page, say } from "./page.js";
import { prepareNext } from "./players.js";
import { Record } from "./record.js";
import { announce, bar, card, instructions, offerAnotherTry, openInstructions } from "./screens.js";
import { watchSigns } from "./signs.js";

const TRIALS_AHEAD = 3;
const LONG_PROMPT_CHARACTERS = 90; // more than two lines beside the buttons
const PREPARE_DELAY_MS = 150; // the present trial gets the processor first

const changed = (outbox) => new Promise((resolve) => outbox.addEventListener("change", resolve, { once: true }));
const mediaOf = (session, trial) => trial.stimuli.map((key) => session.media[key]);

function progress(trials, trial) {
  if (trial.role === "practice") return { label: say("practice"), value: 0 };
  const real = trials.filter((other) => other.role !== "practice");
  const number = real.indexOf(trial) + 1;
  if (!page.adapts)
    return { label: say("progress", { number, total: real.length }), value: (number - 1) / real.length };
  // Nobody knows how many rounds there will be, so the bar follows the time that is used.
  const round = real.slice(0, number).findLast((other) => other.role === "main");
  const sets = new Set(real.map((other) => other.set)).size;
  return { label: say("round", { number }), value: (round.set + round.detail.budget_used) / sets };
}

function showBar(trials, trial) {
  const { label, value } = progress(trials, trial);
  const tools = element("div", { className: "tools" });
  tools.classList.toggle("long-prompt", page.settings.prompt?.length > LONG_PROMPT_CHARACTERS);
  const meter = element("progress", { value, "aria-label": say("progress_label") });
  bar.replaceChildren(
    element("div", { className: "progress" }, label, meter),
    tools,
    button("instructions_title", openInstructions),
  );
  bar.hidden = false;
  return tools;
}

function preloadFrom(task, session, number) {
  const coming = session.trials
    .slice(number - 1, number + TRIALS_AHEAD)
    .map((trial) => task.files(mediaOf(session, trial)));
  // Where a trial has many files, the next one is far enough.
  preload(coming.slice(0, coming[0]?.length > 10 ? 2 : undefined).flat());
}

function until(outbox, condition, signal) {
  return new Promise((resolve) => {
    const look = () => condition() && resolve();
    outbox.addEventListener("change", look, { signal });
    look();
  });
}

/** Resolve only if the trial cannot be drawn, as when a picture is missing, and the worker wants to try again. */
function retryAfterFailure(showing, record, signal) {
  return new Promise((resolve) => {
    Promise.resolve(showing).catch((failure) => {
      if (signal.aborted) return;
      record.playbackError(`${failure.name}: ${failure.message}`);
      resolve(offerAnotherTry());
    });
  });
}

/** Show a trial until it is answered, here or in another tab, or until another tab has done more of it. */
async function runTrial(task, outbox, number, working) {
  const { session, drafts } = outbox;
  const trial = session.trials[number - 1];
  const draft = drafts.of(number);
  const control = new AbortController();
  const { signal } = control;
  working.addEventListener("abort", () => control.abort(), { signal });
  let state = draft?.task;
  let work = draft?.work ?? 0;
  const keep = () => signal.aborted || drafts.keep(number, { task: state, work, record: record.toJSON() });
  const record = new Record(draft?.record, signal, keep);
  const signs = watchSigns(signal);
  preloadFrom(task, session, number);
  main.dataset.trial = number;
  const showing = task.show({
    root: main,
    tools: showBar(session.trials, trial),
    trial,
    media: mediaOf(session, trial),
    settings: page.settings,
    record,
    signal,
    draft: state,
    keepDraft(latestState, latestWork = 0) {
      state = latestState;
      work = Math.max(work, latestWork);
      keep();
    },
    submit(answer) {
      if (!signal.aborted) outbox.add(number, { stimuli: trial.stimuli, answer, record: record.toJSON(), signs });
    },
  });
  const following = session.trials[number];
  const timer = following && setTimeout(() => prepareNext(mediaOf(session, following)), PREPARE_DELAY_MS);
  const isOver = () => outbox.nextTrial !== number || outbox.failure || drafts.of(number)?.work > work;
  await Promise.race([until(outbox, isOver, signal), retryAfterFailure(showing, record, signal)]);
  clearTimeout(timer);
  control.abort();
  delete main.dataset.trial;
}

/** Resolve once the server has stored every trial. Nothing more is drawn once `working` aborts. */
export async function runSession(outbox, working) {
  const { session } = outbox;
  const task = await import(`../tasks/${page.kind}.js`);
  preloadFrom(task, session, outbox.nextTrial);
  if (outbox.nextTrial === 1 && !outbox.drafts.of(1)) await announce(say("instructions_title"), instructions());
  while (!session.ending && !working.aborted) {
    if (outbox.failure) throw outbox.failure;
    const number = outbox.nextTrial;
    // In an adaptive task, the server chooses the next trial from the last answer.
    if (number > session.trials.length || (page.adapts && !outbox.isEmpty)) {
      card(say("saving"));
      await changed(outbox);
    } else {
      await runTrial(task, outbox, number, working);
      const wasPractice = session.trials[number - 1]?.role === "practice" && outbox.nextTrial === number + 1;
      if (wasPractice && !working.aborted) await announce(say("practice_over"), []);
    }
  }
}
