// When a face is enlarged: as the worker points at it or picks it until it has been seen, and afterwards on request.

import { onKey } from "../../worker/page.js";

const HOVER_MS = 120; // a pointer that flies over a face does not start it

function followHover(board, enlarged, signal) {
  const { stage, state } = board;
  let pointedAt = -1;
  let timer = null;
  const showPointedAt = () => {
    if (pointedAt < 0 || state.seen[pointedAt] || enlarged.index === pointedAt) return;
    // The clip of a face that was just put down plays on while the pointer goes for the next.
    const mustWait = enlarged.isDeliberate && enlarged.index >= 0 && board.awaits(enlarged.index);
    if (!mustWait) enlarged.show(pointedAt, { isDeliberate: false });
  };
  const forget = () => {
    clearTimeout(timer);
    pointedAt = -1;
  };
  enlarged.onEnd = showPointedAt;
  signal.addEventListener("abort", forget);
  // Only a pointer that moves hovers. One that rests where a face appears must not take the player from the keyboard.
  stage.addEventListener("pointermove", (event) => {
    if (event.buttons || pointedAt >= 0 || enlarged.covers(board.pointOf(event))) return;
    pointedAt = board.indexOf(event);
    if (pointedAt >= 0) timer = setTimeout(showPointedAt, HOVER_MS);
  });
  stage.addEventListener("pointerout", (event) => {
    forget();
    if (event.pointerType === "mouse" && board.indexOf(event) === enlarged.index) enlarged.leave();
  });
}

/** Return what to call when the worker picks a face, and when they ask to see one again. */
export function showOnDemand(board, enlarged, record, signal) {
  const { stage, state } = board;
  const pick = (index) => {
    if (enlarged.index === index) enlarged.confirm();
    else if (!state.seen[index]) enlarged.show(index, { isDeliberate: true });
  };
  const replay = (index) => {
    if (state.seen[index]) record.replayed();
    enlarged.show(index, { isDeliberate: true });
  };
  followHover(board, enlarged, signal);
  stage.addEventListener("contextmenu", (event) => {
    event.preventDefault();
    if (board.indexOf(event) >= 0) replay(board.indexOf(event));
  });
  stage.addEventListener("focusin", (event) => {
    if (!event.target.matches(".face:focus-visible")) return;
    board.raise(board.indexOf(event));
    pick(board.indexOf(event));
  });
  onKey(signal, (event) => event.key === "Escape" && enlarged.hide());
  return { pick, replay };
}
