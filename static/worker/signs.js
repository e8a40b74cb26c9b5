// Count what tells a script from a person during one trial. The fields are those of the server's `Signs`.
// No position or key is kept, only the counts.

const FAR_PIXELS = 100;
const MAX_MOVES_OF_A_JUMP = 2; // a hand needs a tenth of a second for that way, in which a mouse reports six times

// The mouse's way from its last press, which may lie in the trial before.
let lastPress = null;
let moves = 0;

function countMoves(event) {
  // A busy page gets several of the mouse's reports as one event.
  if (event.isTrusted && event.pointerType === "mouse") moves += event.getCoalescedEvents?.().length || 1;
}

function countMousePress(signs, event) {
  const isFar = lastPress && Math.hypot(event.clientX - lastPress.x, event.clientY - lastPress.y) >= FAR_PIXELS;
  // A press with no move at all is how screen readers click.
  if (isFar && moves > 0) {
    signs.mouse_presses++;
    if (moves <= MAX_MOVES_OF_A_JUMP) signs.mouse_jumps++;
  }
  lastPress = { x: event.clientX, y: event.clientY };
  moves = 0;
}

/** Return the counts, which grow until the signal aborts. */
export function watchSigns(signal) {
  const signs = {
    driven: navigator.webdriver === true,
    real_events: 0,
    synthetic_events: 0,
    mouse_presses: 0,
    mouse_jumps: 0,
  };
  const count = (event) => {
    if (!event.isTrusted) signs.synthetic_events++;
    else if (event.type !== "click") signs.real_events++; // a script's click on a label makes a trusted one
    if (event.isTrusted && event.type === "pointerdown" && event.pointerType === "mouse") countMousePress(signs, event);
  };
  const options = { signal, capture: true, passive: true };
  for (const type of ["pointerdown", "keydown", "click"]) addEventListener(type, count, options);
  addEventListener("pointermove", countMoves, options);
  return signs;
}
