// The whole task by keyboard.

import { onKey } from "../../worker/page.js";
import { ontoArena } from "./board.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const STEP = 0.04;
const LARGE_STEP = 0.2;
const ENTRY_RADIUS = 0.85;

function nudge(board, index, [dx, dy], step) {
  const indices = board.selected.has(index) ? [...board.selected] : [index];
  const changes = indices.map((face) => {
    const [x, y] = board.positionOf(face);
    // Any arrow first brings a waiting face in, at the nearest part of the circle.
    const entry = ENTRY_RADIUS / Math.hypot(x, y);
    return [face, ontoArena(board.state.positions[face] ? [x + dx * step, y + dy * step] : [x * entry, y * entry])];
  });
  board.move(changes, `keys ${indices}`);
}

export function followKeyboard(board, signal, onShow) {
  onKey(signal, (event) => {
    const index = board.faces.indexOf(event.target);
    if (event.ctrlKey || event.metaKey) {
      if (event.key.toLowerCase() !== "z") return;
      board.undo();
    } else if (event.key === "Escape") board.select([]);
    else if (index < 0) return;
    else if (event.key in ARROWS) nudge(board, index, ARROWS[event.key], event.shiftKey ? LARGE_STEP : STEP);
    else if (event.key === " ") board.toggle(index);
    else if (event.key === "Enter") onShow(index);
    else return;
    event.preventDefault();
  });
}
