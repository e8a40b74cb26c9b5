// Mouse, pen and touch: drag faces, or drag a box around several.

import { element } from "../../worker/page.js";
import { ontoArena } from "./board.js";

const DRAG_PIXELS = 3;

function dragFaces(board, grabbed, onDrag) {
  const starts = [...board.selected].map((index) => [index, board.positionOf(index)]);
  const shifted = ([dx, dy]) => starts.map(([index, [x, y]]) => [index, [x + dx, y + dy]]);
  return {
    move(offset) {
      const positions = new Map(shifted(offset));
      for (const [index, position] of positions) board.put(board.faces[index], position);
      onDrag(positions.get(grabbed));
    },
    drop(offset) {
      // A face that touches the circle goes onto its rim, and so do its companions. Others go back outside.
      const touches = (position) => Math.hypot(...position) <= 1 + board.size / 2 / board.radius;
      const positions = shifted(offset);
      const landed = touches(new Map(positions).get(grabbed));
      board.move(
        positions.map(([index, position]) => [index, landed || touches(position) ? ontoArena(position) : null]),
      );
    },
    end() {
      for (const [index] of starts) board.draw(index);
    },
  };
}

function dragBox(board, [x, y]) {
  const before = [...board.selected];
  const band = element("div", { className: "band" });
  return {
    move([dx, dy]) {
      const left = Math.min(x, x + dx);
      const right = Math.max(x, x + dx);
      const bottom = Math.min(y, y + dy);
      const top = Math.max(y, y + dy);
      Object.assign(band.style, {
        width: `${(right - left) * board.radius}px`,
        height: `${(top - bottom) * board.radius}px`,
      });
      board.put(band, [left, top]);
      board.stage.append(band);
      const inside = ([faceX, faceY]) => faceX >= left && faceX <= right && faceY >= bottom && faceY <= top;
      board.select([...before, ...[...board.faces.keys()].filter((index) => inside(board.positionOf(index)))]);
    },
    drop() {},
    end: () => band.remove(),
  };
}

export function followPointer(board, { onPress, onDrag }) {
  const { stage } = board;
  let busy = false;
  stage.addEventListener("dblclick", (event) => board.indexOf(event) >= 0 && board.lower(board.indexOf(event)));
  stage.addEventListener("pointerdown", (press) => {
    if (press.button !== 0 || busy || press.target.closest(".intervention")) return;
    const index = board.indexOf(press);
    const adding = press.shiftKey || press.ctrlKey || press.metaKey;
    if (index >= 0 && adding) return board.toggle(index);
    if (!adding && !board.selected.has(index)) board.select(index >= 0 ? [index] : []);
    if (index >= 0) {
      board.raise(index);
      onPress(index);
    }

    const origin = board.pointOf(press);
    const gesture = index >= 0 ? dragFaces(board, index, onDrag) : dragBox(board, origin);
    const offsetOf = (event) => [
      (event.clientX - press.clientX) / board.radius,
      (press.clientY - event.clientY) / board.radius,
    ];
    const dragging = new AbortController();
    const listen = (type, handle) =>
      stage.addEventListener(type, (event) => event.pointerId === press.pointerId && handle(event), {
        signal: dragging.signal,
      });
    const end = () => {
      gesture.end();
      dragging.abort();
      busy = false;
    };
    let moved = false;
    busy = true;
    press.target.setPointerCapture(press.pointerId);
    listen("pointermove", (event) => {
      if (!moved && Math.hypot(...offsetOf(event)) * board.radius < DRAG_PIXELS) return;
      moved = true;
      gesture.move(offsetOf(event));
    });
    listen("pointerup", (event) => {
      if (moved) gesture.drop(offsetOf(event));
      end();
    });
    listen("pointercancel", end);
    listen("lostpointercapture", end);
  });
}
