/** One column of a stimulus's nearest neighbours. */

import { button, element } from "./elements.js";
import { Picker } from "./picker.js";
import { formatValue, pictureOf, rowsOf } from "./study.js";

const MAX_NEIGHBOURS = 5;

/** Return `{stimulus, value}` for those of the `candidates` that were measured against `chosen`, nearest first. */
function byDistance(rdm, chosen, candidates) {
  const own = rdm.members.indexOf(chosen);
  if (own < 0) return [];
  return rowsOf(candidates, rdm.members)
    .filter((row) => row >= 0)
    .map((row) => ({ stimulus: rdm.members[row], value: rdm.between(own, row) }))
    .filter(({ value }) => !Number.isNaN(value))
    .sort((a, b) => a.value - b.value);
}

export class NeighbourColumn {
  #study;
  #leader;
  #picker;
  #onChoose;
  #list = element("ol");
  #note = element("p", { class: "explore-note" });

  /** `leader` is the map's Picker. `onChange` follows a choice of source or layer, and `onChoose` one of a stimulus. */
  constructor(study, label, sources, { leader, onChange, onChoose }) {
    this.#study = study;
    this.#leader = leader;
    this.#onChoose = onChoose;
    this.#picker = new Picker(label, sources, onChange, { leader });
    const controls = element("div", { class: "explore-controls" }, ...this.#picker.fields);
    this.element = element("div", { role: "group", "aria-label": label }, controls, this.#list, this.#note);
  }

  /** List the neighbours of a stimulus. They come from the map's stimuli, so that the columns can be compared. */
  async show(chosen) {
    this.#picker.refresh(chosen);
    const rdm = await this.#picker.rdm();
    const found = byDistance(rdm, chosen, this.#leader.set.members);
    const hadFocus = this.#list.contains(document.activeElement);
    this.#list.replaceChildren(...found.slice(0, MAX_NEIGHBOURS).map((neighbour) => this.#item(neighbour, rdm.step)));
    if (hadFocus) this.#list.querySelector("button")?.focus({ preventScroll: true });
    this.#note.textContent = found.length ? `Of ${found.length} compared` : "It has no measured pair here.";
  }

  #item({ stimulus, value }, step) {
    const name = element("span", { class: "explore-name" }, this.#study.stimuli[stimulus].name);
    const text = element("span", {}, name, " ", element("span", { class: "explore-value" }, formatValue(value, step)));
    const item = button(text, () => this.#onChoose(stimulus));
    item.prepend(pictureOf(this.#study, stimulus));
    return element("li", {}, item);
  }
}
