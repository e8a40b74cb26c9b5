// Run the trials of one step. The module in ../tasks/ for the task's kind draws each one.
//
// That module exports `files(media)`, the names to fetch ahead of a trial, and `show(context)`. The context has:
//   root, tools       the elements to draw in: the page's body, and the bar above it
//   trial, media      the trial's `role` and `detail`, and each stimulus's `file`, `thumbnail` and `seconds`
//   settings          what the kind's `browser_settings` returned on the server
//   record            the trial's times and counts (record.js)
//   signal            aborts when the trial is over
//   draft, keepDraft  the state that an earlier page kept, and `keepDraft(state, work)` to keep the next
//   submit(answer)    ends the trial

import { isBreakDue, offerBreak } from "./breaks.js";
import { enterCondition } from "./conditions.js";
import { preload } from "./files.js";
import { button, element, main, page, say } from "./page.js";
import { prepareNext } from "./players.js";
import { progressAt, progressBar } from "./progress.js";
import { Record } from "./record.js";
import { announce, bar, card, instructions, offerAnotherTry, openInstructions } from "./screens.js";
import { watchSigns } from "./signs.js";

const TRIALS_AHEAD = 3;
const LONG_PROMPT_CHARACTERS = 90; // more than two lines beside the buttons
const PREPARE_DELAY_MS = 150; // the present trial gets the processor first

const changed = (outbox) => new Promise((resolve) => outbox.addEventListener("change", resolve, { once: true }));
const mediaOf = (session, trial) => trial.stimuli.map((key) => session.media[key]);

function showBar(trials, trial) {
  const tools = element("div", { className: "tools" });
  tools.classList.toggle("long-prompt", page.settings.prompt?.length > LONG_PROMPT_CHARACTERS);
  const help = page.instructions ? button("instructions_title", openInstructions) : "";
  bar.replaceChildren(progressBar(progressAt(trials, trial)), tools, help);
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
  const keep = () => {
    if (signal.aborted) return;
    work = Math.max(work, record.looks); // so that an older tab cannot undo a timed look
    drafts.keep(number, { task: state, work, record: record.toJSON() });
  };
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
  const isOver = () => outbox.nextTrial !== number || outbox.isOver || outbox.failure || drafts.of(number)?.work > work;
  await Promise.race([until(outbox, isOver, signal), retryAfterFailure(showing, record, signal)]);
  clearTimeout(timer);
  control.abort();
  delete main.dataset.trial;
}

/** Show what a worker reads before a trial: the instructions, anew or again, or an offer of a break. */
async function introduce(outbox, number) {
  const { session, drafts } = outbox;
  const trial = session.trials[number - 1];
  const hasNewWording = enterCondition(session, number);
  if (drafts.of(number)) return; // they have begun the trial
  const { share } = progressAt(session.trials, trial);
  if (isBreakDue(share)) await offerBreak(share);
  const isAnotherTry = trial.detail?.instructions === true;
  const needsInstructions = (number === 1 || hasNewWording) && page.instructions;
  if (!isAnotherTry && !needsInstructions) return;
  const notice = isAnotherTry && element("p", { className: "notice" }, say("read_again"));
  await announce(say("instructions_title"), [notice, ...instructions(), page.step && progressBar({ share })]);
}

/** Resolve once the server has said what follows this step. Nothing more is drawn once `working` aborts. */
export async function runStep(outbox, working) {
  const { session } = outbox;
  const task = await import(`../tasks/${page.kind}.js`);
  preloadFrom(task, session, outbox.nextTrial);
  let introduced = 0;
  while (!outbox.isOver && !working.aborted) {
    if (outbox.failure) throw outbox.failure;
    const number = outbox.nextTrial;
    // Where a task adapts or judges, the server chooses what comes next from the last answer.
    if (number > session.trials.length || ((page.adapts || page.judges) && !outbox.isEmpty)) {
      card(say("saving"));
      await changed(outbox);
    } else if (introduced !== number) {
      introduced = number;
      await introduce(outbox, number);
    } else {
      await runTrial(task, outbox, number, working);
      const wasPractice = session.trials[number - 1]?.role === "practice" && outbox.nextTrial === number + 1;
      if (wasPractice && !working.aborted) await announce(say("practice_over"), []);
    }
  }
}
