/** An RDM whose cells show their two stimuli. */

import { element, labelled, menu } from "./elements.js";
import { unpack } from "./packing.js";
import { Picker, redrawing } from "./picker.js";
import { formatValue, pairCard } from "./study.js";

const UNMEASURED = [230, 230, 230];
const MAX_BLOCKS = 40; // more boundaries than this would hide the cells
const MIN_NAMED_SHARE = 1 / 24; // a category with a smaller share of the rows has no room for its name
const CELL_MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** Return the 1st and the 99th percentile, so that a few extreme pairs do not use up the colours. */
function colourLimits(values) {
  const sorted = values.filter((value) => !Number.isNaN(value)).sort();
  return [0.01, 0.99].map((share) => sorted[Math.round(share * (sorted.length - 1))] ?? 0);
}

function paintCells(canvas, rdm, order, colours, [low, high]) {
  const n = order.length;
  const image = new ImageData(n, n);
  const last = colours.length - 1;
  image.data.fill(255);
  for (let row = 0; row < n; row++) {
    for (let column = 0; column < n; column++) {
      const value = rdm.between(order[row], order[column]);
      const level = Math.round(((value - low) / (high - low || 1)) * last);
      const colour = Number.isNaN(value) ? UNMEASURED : colours[Math.min(Math.max(level, 0), last)];
      const pixel = 4 * (row * n + column);
      for (let channel = 0; channel < 3; channel++) image.data[pixel + channel] = colour[channel];
    }
  }
  canvas.width = n;
  canvas.height = n;
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** Return the runs of rows that share a category, as `{name, start, size}` in shares of the side. */
function categoryBlocks(attribute, stimuli) {
  const blocks = [];
  stimuli.forEach((stimulus, row) => {
    const name = attribute.levels[attribute.codes[stimulus]] || "(no label)";
    if (blocks.at(-1)?.name !== name) blocks.push({ name, start: row / stimuli.length, size: 0 });
    blocks.at(-1).size += 1 / stimuli.length;
  });
  return blocks.length <= MAX_BLOCKS ? blocks : [];
}

function blockName({ name, start, size }) {
  const lines = Math.ceil(size / MIN_NAMED_SHARE / 2);
  return element("span", { title: name, style: `top: ${100 * (start + size / 2)}%; --lines: ${lines}` }, name);
}

function blockBoundaries({ start }) {
  return ["top", "left"].map((side) => element("i", { class: `explore-${side}`, style: `${side}: ${100 * start}%` }));
}

export class MatrixView {
  #study;
  #picker;
  #orderMenu;
  #card;
  #canvas = element("canvas");
  #names = element("div", { class: "explore-block-names" });
  #boundaries = element("div");
  #cursor = element("div", { class: "explore-cursor" });
  #scale = element("div", { class: "explore-scale explore-note" });
  #rdm;
  #order = []; // the RDM's rows, from top to bottom
  #cell = [0, 1];

  constructor(view, study) {
    this.#study = study;
    this.#card = pairCard(study);
    const redraw = redrawing(view, () => this.#draw());
    this.#picker = new Picker("RDM of", study.sources, redraw);
    this.#orderMenu = menu([...study.attributes.map(({ name }) => name), "Clustering"], redraw);

    const cells = element(
      "div",
      { class: "explore-cells", tabindex: 0, role: "application", "aria-label": "RDM. Arrow keys choose a pair." },
      this.#canvas,
      this.#boundaries,
      this.#cursor,
    );
    for (const type of ["pointerdown", "pointermove"]) cells.addEventListener(type, (event) => this.#point(event));
    cells.addEventListener("keydown", (event) => this.#press(event));
    const matrix = element("div", {}, element("div", { class: "explore-matrix" }, this.#names, cells), this.#scale);
    view.append(
      element("div", { class: "explore-controls" }, ...this.#picker.fields, labelled("Order by", this.#orderMenu)),
      element("div", { class: "explore-sides" }, matrix, this.#card.element),
    );
    redraw();
  }

  async #draw() {
    const { set, layer } = this.#picker;
    const attribute = this.#study.attributes[this.#orderMenu.selectedIndex];
    const [rdm, clustered] = await Promise.all([this.#picker.rdm(), unpack(set.layers[layer].order)]);
    // By attribute, the order is the same in every layer, so that a cell keeps its pair while the slider moves.
    const codeOf = (row) => attribute.codes[set.members[row]];
    this.#order = attribute ? [...set.members.keys()].sort((a, b) => codeOf(a) - codeOf(b)) : [...clustered];
    if (rdm.members !== this.#rdm?.members) this.#cell = [0, 1];
    this.#rdm = rdm;

    const limits = colourLimits(rdm.values);
    paintCells(this.#canvas, rdm, this.#order, this.#study.colours, limits);
    const stimuli = this.#order.map((row) => set.members[row]);
    const blocks = attribute ? categoryBlocks(attribute, stimuli) : [];
    this.#names.replaceChildren(...blocks.filter(({ size }) => size >= MIN_NAMED_SHARE).map(blockName));
    this.#boundaries.replaceChildren(...blocks.slice(1).flatMap(blockBoundaries));
    const stops = this.#study.colours.map((colour) => `rgb(${colour})`);
    this.#scale.replaceChildren(
      `alike ${formatValue(limits[0], rdm.step)}`,
      element("i", { style: `background: linear-gradient(to right, ${stops})` }),
      `${formatValue(limits[1], rdm.step)} different`,
    );
    this.#choose(...this.#cell);
  }

  #point(event) {
    const box = this.#canvas.getBoundingClientRect();
    const n = this.#order.length;
    const row = Math.floor(((event.clientY - box.top) / box.height) * n);
    const column = Math.floor(((event.clientX - box.left) / box.width) * n);
    if (row !== this.#cell[0] || column !== this.#cell[1]) this.#choose(row, column);
  }

  #press(event) {
    const move = CELL_MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    const stride = event.shiftKey ? 10 : 1;
    this.#choose(this.#cell[0] + stride * move[0], this.#cell[1] + stride * move[1]);
  }

  #choose(...cell) {
    const n = this.#order.length;
    if (!n) return;
    this.#cell = cell.map((index) => Math.min(Math.max(index, 0), n - 1));
    const [top, left] = this.#cell.map((index) => (100 * index) / n);
    this.#cursor.style.cssText = `top: ${top}%; left: ${left}%; width: ${100 / n}%; height: ${100 / n}%`;
    const [first, second] = this.#cell.map((index) => this.#order[index]);
    const { members, between, step } = this.#rdm;
    const text = first === second ? "the same stimulus" : formatValue(between(first, second), step);
    this.#card.show(members[first], members[second], [[this.#picker.title, text]]);
  }
}
