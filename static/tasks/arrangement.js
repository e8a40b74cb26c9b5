// Faces around a circle, to be dragged inside.
// Settings: prompt. Answer: { positions, moves }, in arena units and in the order of the trial's stimuli.

import { localUrl } from "../worker/files.js";
import { button, element, say } from "../worker/page.js";
import { Board } from "./arrangement/board.js";
import { Enlarged } from "./arrangement/enlarged.js";
import { followKeyboard } from "./arrangement/keyboard.js";
import { followPointer } from "./arrangement/pointer.js";

const HOVER_MS = 120; // a pointer that only passes over a face does not use up its first showing

// Faces that were seen in an earlier round of an adaptive task need not be played again.
const seenBefore = new Set();

export const files = (media) => [...media.map((medium) => medium.thumbnail), ...media.map((medium) => medium.file)];

function showOnDemand(board, enlarged, record, signal) {
  const { stage, state } = board;
  const firstShowing = (index) => index >= 0 && !state.seen[index] && enlarged.index !== index && enlarged.show(index);
  const replay = (index) => {
    if (state.seen[index]) record.replayed();
    enlarged.show(index);
  };
  let hover = null;
  signal.addEventListener("abort", () => clearTimeout(hover));
  // Only a pointer that moves hovers. One that rests where a face appears must not take the player from the keyboard.
  stage.addEventListener("pointermove", (event) => {
    if (!event.buttons) hover ??= setTimeout(firstShowing, HOVER_MS, board.indexOf(event));
  });
  stage.addEventListener("pointerout", (event) => {
    clearTimeout(hover);
    hover = null;
    if (event.pointerType === "mouse") enlarged.hidePicture();
  });
  stage.addEventListener("contextmenu", (event) => {
    event.preventDefault();
    if (board.indexOf(event) >= 0) replay(board.indexOf(event));
  });
  stage.addEventListener("focusin", (event) => {
    if (!event.target.matches(".face:focus-visible")) return;
    board.raise(board.indexOf(event));
    firstShowing(board.indexOf(event));
  });
  stage.addEventListener("dblclick", (event) => board.indexOf(event) >= 0 && board.lower(board.indexOf(event)));
  followPointer(board, { onPress: firstShowing, onDrag: () => enlarged.hidePicture() });
  followKeyboard(board, signal, replay);
  return replay;
}

export async function show({ root, tools, trial, media, settings, record, signal, draft, keepDraft, submit }) {
  root.replaceChildren(element("div", { className: "card" }, say("loading")));
  const thumbnails = await Promise.all(media.map((medium) => localUrl(medium.thumbnail)));
  if (signal.aborted) return;
  const laterRound = trial.detail?.budget_used > 0;
  const state = draft ?? {
    positions: media.map(() => null),
    seen: media.map((medium) => laterRound && seenBefore.has(medium.file)),
    moves: [],
  };

  const status = element("output");
  const undo = button("undo", () => board.undo());
  const again = button("replay", () => replay([...board.selected].at(-1)));
  const back = button("send_back", () => {
    for (const index of board.selected) board.lower(index);
  });
  const next = button(
    "next",
    () => {
      for (const medium of media) seenBefore.add(medium.file);
      submit({ positions: state.positions, moves: state.moves });
    },
    "primary",
  );
  const board = new Board(thumbnails, state, record, (isProgress) => {
    const placed = state.positions.filter(Boolean).length;
    const onlyUnseen = placed === media.length && media.some((medium, index) => medium.seconds && !state.seen[index]);
    status.textContent = onlyUnseen ? say("unwatched") : say("placed", { placed, total: media.length });
    undo.disabled = !board.canUndo;
    again.disabled = back.disabled = !board.selected.size;
    next.disabled = placed < media.length || onlyUnseen;
    if (isProgress) keepDraft(state);
  });
  const replay = showOnDemand(board, new Enlarged(board, media, record, signal), record, signal);

  const asks = trial.role === "attention";
  const heading = element(
    "h1",
    { className: asks ? "asks" : "" },
    asks ? say(`attention_${trial.detail}`) : settings.prompt,
  );
  tools.append(heading, undo, again, back, status, next);
  for (const [index, face] of board.faces.entries()) face.classList.toggle("clip", media[index].seconds > 0);
  root.replaceChildren(board.stage);
  board.onChange(false);
  board.fit();
  root.tabIndex = -1;
  root.focus(); // so that Tab begins with the first face
  const resizing = new ResizeObserver(() => board.fit());
  resizing.observe(board.stage);
  signal.addEventListener("abort", () => resizing.disconnect());
}
