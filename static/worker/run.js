// Run a session's trials. The module in ../tasks/ for the task's kind draws each one.

import { preload } from "./files.js";
import { button, element, main, page, say } from "./page.js";
import { prepareNext } from "./players.js";
import { Record } from "./record.js";
import { ask, bar, card, instructions, openInstructions } from "./screens.js";

const TRIALS_AHEAD = 3;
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
  // An arrangement has many files, so there the next trial is far enough.
  preload(coming.slice(0, coming[0]?.length > 10 ? 2 : undefined).flat());
}

/** Show a trial until it is answered, here or in another tab. */
async function runTrial(task, outbox, number) {
  const { session } = outbox;
  const trial = session.trials[number - 1];
  const draft = outbox.draftOf(number);
  const control = new AbortController();
  let state = draft?.task;
  const keep = () => control.signal.aborted || outbox.keepDraft(number, { task: state, record: record.toJSON() });
  const record = new Record(draft?.record, control.signal, keep);
  preloadFrom(task, session, number);
  main.dataset.trial = number;
  task.show({
    root: main,
    tools: showBar(session.trials, trial),
    trial,
    media: mediaOf(session, trial),
    settings: page.settings,
    record,
    signal: control.signal,
    draft: state,
    keepDraft(latest) {
      state = latest;
      keep();
    },
    submit(answer) {
      if (!control.signal.aborted) outbox.add(number, { stimuli: trial.stimuli, answer, record: record.toJSON() });
    },
  });
  const following = session.trials[number];
  const timer = following && setTimeout(() => prepareNext(mediaOf(session, following)), PREPARE_DELAY_MS);
  while (outbox.nextTrial === number && !outbox.failure) await changed(outbox);
  clearTimeout(timer);
  control.abort();
  delete main.dataset.trial;
}

/** Resolve once the server has stored every trial. */
export async function runSession(outbox) {
  const { session } = outbox;
  const task = await import(`../tasks/${page.kind}.js`);
  preloadFrom(task, session, outbox.nextTrial);
  if (outbox.nextTrial === 1 && !outbox.draftOf(1)) await ask(say("instructions_title"), instructions(), "start");
  while (!session.ending) {
    if (outbox.failure) throw outbox.failure;
    const number = outbox.nextTrial;
    // In an adaptive task, the server chooses the next trial from the last answer.
    if (number > session.trials.length || (page.adapts && !outbox.isEmpty)) {
      card(say("saving"));
      await changed(outbox);
    } else {
      await runTrial(task, outbox, number);
      if (session.trials[number - 1]?.role === "practice" && outbox.nextTrial === number + 1) {
        await ask(say("practice_over"), [], "start");
      }
    }
  }
}
