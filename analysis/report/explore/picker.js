/** The controls that choose an RDM: its source, its set and its layer. */

import { element, labelled, menu, setOptions } from "./elements.js";
import { loadRdm, rowsOf } from "./study.js";

/** Return the set that has most of these stimuli. Among equals, one with more layers wins, and then the `name`. */
function bestCover(sets, members, name) {
  const scored = sets.map((set) => ({ set, shared: rowsOf(members, set.members).filter((row) => row >= 0).length }));
  scored.sort(
    (a, b) =>
      b.shared - a.shared || b.set.layers.length - a.set.layers.length || (b.set.name === name) - (a.set.name === name),
  );
  return scored[0].set;
}

/** Return the source that a view opens with: people or a region, where there are any. */
function firstTarget(sources) {
  return sources.find(({ kind }) => kind !== "network") ?? sources[0];
}

export class Picker {
  #sources;
  #sourceMenu;
  #setMenu;
  #setField;
  #slider = element("input", { type: "range", min: 0 });
  #layerField = labelled("", this.#slider);
  #leader;
  #loaded = {};

  /**
   * `onChange` is called after each choice. With a `leader`, which is another Picker, this one offers no choice of
   * set, and takes the set that has the leader's stimuli.
   */
  constructor(label, sources, onChange, { first = firstTarget(sources), leader = null } = {}) {
    this.#sources = sources;
    this.#leader = leader;
    const changed = () => {
      this.refresh();
      onChange();
    };
    const names = sources.map((source) => source.name);
    this.#sourceMenu = menu(names, changed);
    this.#sourceMenu.selectedIndex = sources.indexOf(first);
    this.#setMenu = menu([], changed);
    this.#setField = labelled("Set", this.#setMenu);
    this.#slider.addEventListener("input", () => {
      this.layer = this.#slider.valueAsNumber;
      changed();
    });
    this.#layerField.classList.add("explore-layer");
    this.fields = [labelled(label, this.#sourceMenu), this.#setField, this.#layerField];
    this.refresh();
  }

  /** The source's name, with the layer's if it has one. */
  get title() {
    return [this.source.name, this.set.layers[this.layer].name].filter(Boolean).join(", ");
  }

  /** Bring the set and the layer in line with the chosen source. `needed` is a stimulus that the set should have. */
  refresh(needed) {
    const source = this.#sources[this.#sourceMenu.selectedIndex];
    const layerName = source === this.source ? this.set.layers[this.layer].name : source.bestLayer;
    const setBefore = this.set;
    this.source = source;
    this.set = this.#leader ? this.#followedSet(needed) : this.#chosenSet();
    this.#setField.hidden = Boolean(this.#leader) || source.sets.length < 2;

    const layers = this.set.layers.map((layer) => layer.name);
    if (this.set !== setBefore) this.layer = layers.indexOf(layers.includes(layerName) ? layerName : source.bestLayer);
    if (this.layer < 0) this.layer = layers.length - 1;
    this.#slider.max = layers.length - 1;
    this.#slider.value = this.layer;
    this.#slider.setAttribute("aria-valuetext", layers[this.layer]);
    const place = `${source.unordered ? "Model" : "Layer"} ${this.layer + 1} of ${layers.length}`;
    this.#layerField.firstChild.textContent = `${place}: ${layers[this.layer]}`;
    this.#layerField.hidden = layers.length < 2;
  }

  /** Return a promise of the chosen RDM. Only the last one is kept unpacked. */
  rdm() {
    const layer = this.set.layers[this.layer];
    if (this.#loaded.layer !== layer) this.#loaded = { layer, rdm: loadRdm(this.set, this.layer) };
    return this.#loaded.rdm;
  }

  #chosenSet() {
    const names = this.source.sets.map((set) => set.name);
    setOptions(this.#setMenu, names);
    return this.source.sets[this.#setMenu.selectedIndex];
  }

  #followedSet(needed) {
    const usable = this.source.sets.filter((set) => set.members.includes(needed));
    return bestCover(usable.length ? usable : this.source.sets, this.#leader.set.members, this.#leader.set.name);
  }
}

/**
 * Return a function that runs `draw`, never twice at once. Calls that come meanwhile become one more run, so a dragged
 * slider piles up no work and the last choice is what stays. The `view` is marked as busy until then.
 */
export function redrawing(view, draw) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    view.setAttribute("aria-busy", "true");
    try {
      while (wanted) {
        wanted = false;
        await draw();
      }
    } finally {
      running = false;
      view.setAttribute("aria-busy", "false");
    }
  };
}
