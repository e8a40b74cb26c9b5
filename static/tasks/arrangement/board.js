// The faces and where they are. Positions are in arena units (the unit circle, y up), so resizing keeps them.

import { element, say } from "../../worker/page.js";
import { layout } from "./layout.js";

const MAX_MOVES = 4000; // the server's limit
const MIDDLE_LAYER = 20000;
const AWAITED_LIFT = 50000; // a face that keeps Next locked lies above all that do not

const rounded = (value) => Math.round(value * 1e4) / 1e4;

export function ontoArena([x, y]) {
  const scale = Math.max(1, Math.hypot(x, y) / 0.9999);
  return [rounded(x / scale), rounded(y / scale)];
}

export class Board {
  #undoSteps = [];
  #top = MIDDLE_LAYER;
  #bottom = MIDDLE_LAYER;
  #layers;
  #required = new Set();
  #lastGesture = null;
  selected = new Set();

  /** `state` has `positions` (null outside the circle), `seen` and `moves`. It is also the trial's draft. */
  constructor(thumbnails, state, record, onChange) {
    Object.assign(this, { state, record, onChange });
    this.faces = thumbnails.map((src) =>
      element("button", { type: "button", className: "face", "aria-pressed": false }, element("img", { src, alt: "" })),
    );
    this.#layers = this.faces.map(() => MIDDLE_LAYER);
    for (const index of this.faces.keys()) this.#drawState(index);
    this.arena = element("div", { className: "arena" });
    this.stage = element("div", { className: "stage" }, this.arena, ...this.faces);
  }

  fit() {
    Object.assign(this, layout(this.faces.length, this.stage.clientWidth, this.stage.clientHeight));
    this.stage.style.setProperty("--size", `${this.size}px`);
    this.stage.style.setProperty("--diameter", `${2 * this.radius}px`);
    for (const index of this.faces.keys()) this.draw(index);
  }

  /** A face's position in arena units, whether it is in the circle or waiting outside. */
  positionOf(index) {
    return this.state.positions[index] ?? this.positionAt(this.homes[index]);
  }

  /** From pixels, which count from the stage's centre with y down, to arena units. */
  positionAt([x, y]) {
    return [x / this.radius, -y / this.radius];
  }

  pixelsOf([x, y]) {
    return [x * this.radius, -y * this.radius];
  }

  pointOf(event) {
    const { left, top, width, height } = this.stage.getBoundingClientRect();
    return [(event.clientX - left - width / 2) / this.radius, (top + height / 2 - event.clientY) / this.radius];
  }

  indexOf(event) {
    return this.faces.indexOf(event.target.closest(".face"));
  }

  put(node, position) {
    const [x, y] = this.pixelsOf(position).map(Math.round);
    node.style.transform = `translate(${x}px, ${y}px)`;
  }

  draw(index) {
    const face = this.faces[index];
    const position = this.state.positions[index];
    const [x, y] = (position ?? []).map((value) => Math.round(100 * value));
    this.put(face, this.positionOf(index));
    face.setAttribute("aria-label", say(position ? "face_inside" : "face_outside", { number: index + 1, x, y }));
  }

  #drawState(index) {
    const face = this.faces[index];
    face.classList.toggle("unseen", !this.state.seen[index]);
    face.classList.toggle("awaited", this.awaits(index));
    face.style.zIndex = this.#layers[index] + (this.awaits(index) ? AWAITED_LIFT : 0);
  }

  raise(index) {
    this.#layers[index] = ++this.#top;
    this.#drawState(index);
  }

  lower(index) {
    this.#layers[index] = --this.#bottom;
    this.#drawState(index);
  }

  select(indices) {
    const chosen = new Set(indices);
    for (const index of new Set([...this.selected, ...chosen]))
      this.faces[index].setAttribute("aria-pressed", chosen.has(index));
    this.selected = chosen;
    this.onChange(false);
  }

  toggle(index) {
    this.select(
      this.selected.has(index) ? [...this.selected].filter((other) => other !== index) : [...this.selected, index],
    );
  }

  /** Keep Next locked until this face has been seen. That is so for every clip, and for a picture that failed. */
  require(index) {
    this.#required.add(index);
    this.#drawState(index);
    this.onChange(false);
  }

  awaits(index) {
    return this.#required.has(index) && !this.state.seen[index];
  }

  markSeen(index) {
    if (this.state.seen[index]) return;
    this.state.seen[index] = true;
    this.#drawState(index);
    this.onChange(true);
  }

  get canUndo() {
    return this.#undoSteps.length > 0;
  }

  /** Apply [index, position] pairs. Successive moves of one `gesture`, such as arrow presses, count as one. */
  move(changes, gesture = null) {
    if (gesture && gesture === this.#lastGesture) this.state.moves.splice(-changes.length);
    else this.#undoSteps.push(changes.map(([index]) => [index, this.state.positions[index]]));
    this.#lastGesture = gesture;
    this.#apply(changes);
  }

  undo() {
    this.#lastGesture = null;
    if (this.canUndo) this.#apply(this.#undoSteps.pop());
  }

  #apply(changes) {
    for (const [face, to] of changes) {
      this.state.positions[face] = to;
      if (this.state.moves.length < MAX_MOVES) this.state.moves.push({ face, to, ms: this.record.elapsed });
      this.draw(face);
    }
    this.onChange(true);
  }
}
