// Faces around a circle, to be dragged inside.
// Settings: prompt. Answer: { positions, moves }, in arena units and in the order of the trial's stimuli.

import { localUrl } from "../worker/files.js";
import { button, element, say } from "../worker/page.js";
import { Board } from "./arrangement/board.js";
import { Enlarged } from "./arrangement/enlarged.js";
import { followKeyboard } from "./arrangement/keyboard.js";
import { followPointer } from "./arrangement/pointer.js";
import { showOnDemand } from "./arrangement/showing.js";

/** The files to fetch ahead of a trial, the most urgent first. */
export const files = (media) => [...media.map((medium) => medium.thumbnail), ...media.map((medium) => medium.file)];

/** Ranks the drafts of two tabs: by the faces that have been placed, and then by everything else. It never falls. */
function workIn({ moves, seen }) {
  const placed = new Set(moves.map((move) => move.face));
  return 10000 * placed.size + moves.length + seen.filter(Boolean).length;
}

/** Draw one trial. ../worker/run.js describes what it is given. */
export async function show({ root, tools, trial, media, settings, record, signal, draft, keepDraft, submit }) {
  root.replaceChildren(element("div", { className: "card" }, say("loading")));
  const thumbnails = await Promise.all(media.map((medium) => localUrl(medium.thumbnail)));
  if (signal.aborted) return;
  // Faces that were watched in an earlier round of an adaptive task need not be played again.
  const known = trial.detail?.known ?? [];
  const state = draft ?? {
    positions: media.map(() => null),
    seen: media.map((_, index) => known.includes(index)),
    moves: [],
  };

  const status = element("output");
  const undo = button("undo", () => board.undo());
  const again = button("replay", () => replay([...board.selected].at(-1)));
  const back = button("send_back", () => {
    for (const index of board.selected) board.lower(index);
  });
  const next = button("next", () => submit({ positions: state.positions, moves: state.moves }), "primary");
  // A study's own instructions may not mention these.
  const caption = element(
    "div",
    { className: "caption" },
    trial.detail?.round > 1 && element("p", {}, say("new_round")),
    media.some((medium, index) => medium.seconds && !state.seen[index]) && element("p", {}, say("unwatched")),
  );
  const board = new Board(thumbnails, state, record, (isProgress) => {
    const placed = state.positions.filter(Boolean).length;
    const onlyUnseen = placed === media.length && media.some((_, index) => board.awaits(index));
    status.textContent = onlyUnseen ? say("unwatched") : say("placed", { placed, total: media.length });
    caption.hidden = placed > 0;
    undo.disabled = !board.canUndo;
    again.disabled = back.disabled = !board.selected.size;
    next.disabled = placed < media.length || onlyUnseen;
    if (isProgress) keepDraft(state, workIn(state));
  });
  board.arena.append(caption);
  const enlarged = new Enlarged(board, media, record, signal);
  const { pick, replay } = showOnDemand(board, enlarged, record, signal);
  followPointer(board, { onPress: pick, onDrag: (position) => enlarged.makeWay(position) });
  followKeyboard(board, signal, replay);

  const asks = trial.role === "attention";
  const heading = element(
    "h1",
    { className: asks ? "asks" : "" },
    asks ? say(`attention_${trial.detail}`) : settings.prompt,
  );
  tools.append(heading, undo, again, back, status, next);
  for (const [index, medium] of media.entries()) if (medium.seconds) board.require(index);
  root.replaceChildren(board.stage);
  board.onChange(false);
  board.fit();
  root.tabIndex = -1;
  root.focus(); // so that Tab begins with the first face
  const resizing = new ResizeObserver(() => {
    board.fit();
    if (enlarged.index >= 0) enlarged.moveClearOf(board.positionOf(enlarged.index));
  });
  resizing.observe(board.stage);
  signal.addEventListener("abort", () => resizing.disconnect());
}
