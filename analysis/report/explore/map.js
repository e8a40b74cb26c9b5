/** A map of the stimuli in which none hides another, with the nearest neighbours of the chosen one. */

import { element, labelled, menu, setOptions } from "./elements.js";
import { gridLayout } from "./layout.js";
import { NeighbourColumn } from "./neighbours.js";
import { Picker, redrawing } from "./picker.js";
import { pictureOf, portraitOf } from "./study.js";
import { zoomable } from "./zooming.js";

const KIND_LABELS = { behavior: "People", network: "Model", brain: "Brain" };
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const NO_CATEGORY = "#c4cad2";

/** Return the nearest tile in a direction. A step to the side counts double, so that moves stay straight. */
function nextTile(tiles, from, [right, down]) {
  const ahead = ({ x, y }) => (x - from.x) * right + (y - from.y) * down;
  const cost = (tile) => ahead(tile) + 2 * Math.abs((tile.x - from.x) * down + (tile.y - from.y) * right);
  return tiles.filter((tile) => ahead(tile) > 0).sort((a, b) => cost(a) - cost(b))[0];
}

export class MapView {
  #study;
  #picker;
  #redraw;
  #columns;
  #colourings; // the attributes that have few enough categories to tell apart by colour
  #colourMenu;
  #stimulusMenu;
  #sheet = element("div", { class: "explore-sheet" });
  #legend = element("div", { class: "explore-legend explore-note" });
  #portrait = element("div", { class: "explore-chosen", role: "status" });
  #rdm;
  #tiles = []; // {stimulus, x, y, element}
  #chosen;

  constructor(view, study) {
    this.#study = study;
    this.#redraw = redrawing(view, () => this.#draw());
    this.#picker = new Picker("Map of", study.sources, this.#redraw);
    this.#colourings = study.attributes.filter(({ colours }) => colours);
    this.#colourMenu = menu(["Nothing", ...this.#colourings.map(({ name }) => name)], this.#redraw);
    if (this.#colourings.length && !study.stimuli.some(({ picture }) => picture)) this.#colourMenu.selectedIndex = 1;
    this.#stimulusMenu = menu([], (index) => this.#choose(this.#tiles[index].stimulus));
    const handlers = { leader: this.#picker, onChange: this.#redraw, onChoose: (stimulus) => this.#choose(stimulus) };
    this.#columns = Object.entries(KIND_LABELS).flatMap(([kind, label]) => {
      const sources = study.sources.filter((source) => source.kind === kind);
      return sources.length ? [new NeighbourColumn(study, label, sources, handlers)] : [];
    });

    const label = "Map. Arrow keys choose a stimulus, and plus and minus zoom.";
    const frame = element("div", { class: "explore-frame", role: "toolbar", "aria-label": label }, this.#sheet);
    frame.addEventListener("keydown", (event) => this.#press(event));
    const colourField = labelled("Colour by", this.#colourMenu);
    colourField.hidden = !this.#colourings.length;
    const zoomButtons = element("span", { class: "explore-zoom" }, ...zoomable(frame, this.#sheet));
    const neighbours = element(
      "div",
      {},
      element(
        "div",
        { class: "explore-heading" },
        labelled("Nearest neighbours of", this.#stimulusMenu),
        this.#portrait,
      ),
      element("div", { class: "explore-neighbours" }, ...this.#columns.map((column) => column.element)),
    );
    view.append(
      element("div", { class: "explore-controls" }, ...this.#picker.fields, colourField, zoomButtons),
      element("div", { class: "explore-sides explore-even" }, element("div", {}, frame, this.#legend), neighbours),
    );
    this.#redraw();
  }

  async #draw() {
    const rdm = await this.#picker.rdm();
    if (rdm !== this.#rdm) this.#layOut(rdm);
    this.#colour();
    const chosen = this.#tiles.find(({ stimulus }) => stimulus === this.#chosen) ?? this.#tiles[0];
    this.#chosen = chosen?.stimulus;
    for (const tile of this.#tiles) {
      tile.element.tabIndex = tile === chosen ? 0 : -1; // the map is one stop for the Tab key
      tile.element.setAttribute("aria-pressed", tile === chosen);
    }
    this.#stimulusMenu.selectedIndex = this.#tiles.indexOf(chosen);
    this.#portrait.replaceChildren(chosen ? portraitOf(this.#study, chosen.stimulus) : "No pair was measured.");
    await Promise.all(this.#columns.map((column) => column.show(this.#chosen)));
  }

  #layOut(rdm) {
    this.#rdm = rdm;
    const { side, cells } = gridLayout(rdm);
    this.#tiles = cells.map(({ row, x, y }) => {
      const stimulus = rdm.members[row];
      const { name } = this.#study.stimuli[stimulus];
      const style = `left: ${(100 * x) / side}%; top: ${(100 * y) / side}%`;
      const content = pictureOf(this.#study, stimulus) || name;
      const tile = element("button", { type: "button", title: name, "aria-label": name, style }, content);
      tile.addEventListener("click", () => this.#choose(stimulus));
      return { stimulus, x, y, element: tile };
    });
    this.#sheet.style.setProperty("--side", side);
    this.#sheet.replaceChildren(...this.#tiles.map((tile) => tile.element));
    const names = this.#tiles.map(({ stimulus }) => this.#study.stimuli[stimulus].name);
    setOptions(this.#stimulusMenu, names);
  }

  #colour() {
    const attribute = this.#colourings[this.#colourMenu.selectedIndex - 1];
    this.#sheet.classList.toggle("explore-coloured", Boolean(attribute));
    for (const { stimulus, element: tile } of this.#tiles) {
      tile.style.setProperty("--colour", attribute?.colours[attribute.codes[stimulus]] ?? NO_CATEGORY);
    }
    const keys = (attribute?.colours ?? []).map((colour, code) =>
      element("span", {}, element("i", { style: `background: ${colour}` }), attribute.levels[code]),
    );
    this.#legend.replaceChildren(...keys);
  }

  #press(event) {
    if (!DIRECTIONS[event.key]) return;
    event.preventDefault();
    const from = this.#tiles.find((tile) => tile.element === event.target);
    const next = from && nextTile(this.#tiles, from, DIRECTIONS[event.key]);
    if (!next) return;
    next.element.focus();
    this.#choose(next.stimulus);
  }

  /** Choose a stimulus, and scroll the map, but not the page, if it is out of sight. */
  #choose(stimulus) {
    this.#chosen = stimulus;
    const frame = this.#sheet.parentElement;
    const seen = frame.getBoundingClientRect();
    const tile = this.#tiles.find((other) => other.stimulus === stimulus)?.element.getBoundingClientRect();
    if (
      tile &&
      (tile.right < seen.left || tile.left > seen.right || tile.bottom < seen.top || tile.top > seen.bottom)
    ) {
      frame.scrollBy(tile.left - seen.left - seen.width / 2, tile.top - seen.top - seen.height / 2);
    }
    this.#redraw();
  }
}
