/** One RDM against another, with a point for each pair of stimuli. */

import { element } from "./elements.js";
import { Picker, redrawing } from "./picker.js";
import { formatValue, pairCard, rowsOf } from "./study.js";

const PADDING = 0.03; // of each axis, so that no point is cut by the edge
const MAX_ROUND_POINTS = 20000; // beyond this they are squares, which are quicker to draw
const POINT_MOVES = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowDown: ["y", -1], ArrowUp: ["y", 1] };

/** Return `{first, second, x, y}` for each pair that both RDMs measured. */
function sharedPairs(across, up) {
  const rows = rowsOf(up.members, across.members);
  const shared = [...rows.keys()].filter((row) => rows[row] >= 0);
  const points = [];
  for (const a of shared) {
    for (const b of shared) {
      if (b <= a) continue;
      const x = across.between(rows[a], rows[b]);
      const y = up.between(a, b);
      if (!Number.isNaN(x + y)) points.push({ first: up.members[a], second: up.members[b], x, y });
    }
  }
  return points;
}

/** Return an axis for these values: `share(value)` from 0 to 1, and round numbers for its `ticks`. */
function axisFor(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
  const high = values.reduce((a, b) => Math.max(a, b), Number.NEGATIVE_INFINITY);
  if (!(high > low)) return { share: () => 0.5, ticks: values.slice(0, 1) };
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= 5) ?? 10 * power;
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) ticks.push(index * step || 0); // not -0
  return { share: (value) => PADDING + ((1 - 2 * PADDING) * (value - low)) / (high - low), ticks };
}

function tickLabels(axis, side) {
  return axis.ticks.map((tick) => {
    const text = tick.toLocaleString("en", { maximumSignificantDigits: 6 }).replace("-", "−");
    return element("span", { style: `${side}: ${100 * axis.share(tick)}%` }, text);
  });
}

function paintPoints(canvas, points, axes) {
  const side = Math.round(Math.max(canvas.clientWidth, 480) * window.devicePixelRatio);
  canvas.width = side;
  canvas.height = side;
  const radius = side * Math.min(Math.max(0.2 / Math.sqrt(points.length), 0.0012), 0.008);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#0b5cad";
  pen.globalAlpha = Math.min(Math.max(25 / Math.sqrt(points.length), 0.2), 0.7);
  for (const point of points) {
    const x = axes.x.share(point.x) * side;
    const y = (1 - axes.y.share(point.y)) * side;
    if (points.length > MAX_ROUND_POINTS) {
      pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    } else {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

export class ScatterView {
  #pickers = {};
  #card;
  #canvas = element("canvas");
  #marker = element("div", { class: "explore-marker" });
  #ticks = { x: element("div", { class: "explore-x-ticks" }), y: element("div", { class: "explore-y-ticks" }) };
  #titles = { x: element("div", { class: "explore-x-title" }), y: element("div", { class: "explore-y-title" }) };
  #count = element("p", { class: "explore-note" });
  #points = [];
  #sorted = {}; // the points along each axis, once a key has asked for them
  #axes;
  #steps;
  #chosen;

  constructor(view, study) {
    this.#card = pairCard(study);
    const redraw = redrawing(view, () => this.#draw());
    const { sources } = study;
    this.#pickers.y = new Picker("Upwards", sources, redraw);
    const others = sources.filter((source) => source !== this.#pickers.y.source);
    const model = others.find(({ kind }) => kind === "network") ?? others[0] ?? sources[0];
    this.#pickers.x = new Picker("Across", sources, redraw, { first: model, leader: this.#pickers.y });

    const label = "Scatter plot. Arrow keys choose a pair.";
    const attributes = { class: "explore-points", tabindex: 0, role: "application", "aria-label": label };
    const plot = element("div", attributes, this.#canvas, this.#marker);
    for (const type of ["pointerdown", "pointermove"]) plot.addEventListener(type, (event) => this.#point(event));
    plot.addEventListener("keydown", (event) => this.#press(event));
    const parts = [this.#titles.y, this.#ticks.y, plot, this.#ticks.x, this.#titles.x];
    const figure = element("div", {}, element("div", { class: "explore-scatter" }, ...parts), this.#count);
    view.append(
      element("div", { class: "explore-controls" }, ...this.#pickers.y.fields, ...this.#pickers.x.fields),
      element("div", { class: "explore-sides" }, figure, this.#card.element),
    );
    redraw();
  }

  async #draw() {
    this.#pickers.x.refresh();
    const [across, up] = await Promise.all([this.#pickers.x.rdm(), this.#pickers.y.rdm()]);
    const points = sharedPairs(across, up);
    this.#points = points;
    this.#sorted = {};
    this.#steps = { x: across.step, y: up.step };
    this.#axes = { x: axisFor(points.map(({ x }) => x)), y: axisFor(points.map(({ y }) => y)) };
    paintPoints(this.#canvas, points, this.#axes);
    this.#ticks.x.replaceChildren(...tickLabels(this.#axes.x, "left"));
    this.#ticks.y.replaceChildren(...tickLabels(this.#axes.y, "bottom"));
    for (const axis of ["x", "y"]) this.#titles[axis].textContent = `Dissimilarity in ${this.#pickers[axis].title}`;
    this.#count.textContent = `Pairs measured in both: ${points.length.toLocaleString("en")}`;
    // The chosen pair stays chosen, so that one can watch it move through the layers.
    const same = points.find(({ first, second }) => first === this.#chosen?.first && second === this.#chosen.second);
    this.#choose(same ?? points[0]);
  }

  #point(event) {
    const box = this.#canvas.getBoundingClientRect();
    const x = (event.clientX - box.left) / box.width;
    const y = (box.bottom - event.clientY) / box.height;
    let nearest;
    let shortest = Number.POSITIVE_INFINITY;
    for (const point of this.#points) {
      const distance = (this.#axes.x.share(point.x) - x) ** 2 + (this.#axes.y.share(point.y) - y) ** 2;
      if (distance >= shortest) continue;
      nearest = point;
      shortest = distance;
    }
    if (nearest !== this.#chosen) this.#choose(nearest);
  }

  /** An arrow goes to the next point along its axis, and with Shift past a twentieth of the points. */
  #press(event) {
    if (!POINT_MOVES[event.key] || !this.#chosen) return;
    event.preventDefault();
    const [axis, direction] = POINT_MOVES[event.key];
    this.#sorted[axis] ??= [...this.#points].sort((a, b) => a[axis] - b[axis]);
    const sorted = this.#sorted[axis];
    const stride = event.shiftKey ? Math.ceil(sorted.length / 20) : 1;
    const rank = sorted.indexOf(this.#chosen) + direction * stride;
    this.#choose(sorted[Math.min(Math.max(rank, 0), sorted.length - 1)]);
  }

  #choose(point) {
    this.#chosen = point;
    this.#marker.hidden = !point;
    if (!point) {
      this.#card.say("These two have no measured pair in common. Choose another source or set.");
      return;
    }
    this.#marker.style.left = `${100 * this.#axes.x.share(point.x)}%`;
    this.#marker.style.bottom = `${100 * this.#axes.y.share(point.y)}%`;
    const values = ["y", "x"].map((axis) => [this.#pickers[axis].title, formatValue(point[axis], this.#steps[axis])]);
    this.#card.show(point.first, point.second, values);
  }
}
