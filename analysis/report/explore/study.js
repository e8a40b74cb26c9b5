/**
 * Look up stimuli and RDMs in the data of `views.py`.
 *
 * A stimulus is known by its index in `study.stimuli`. A source has sets, and each set has its `members` and an RDM for
 * each of its `layers`. People and regions have one layer, with no name.
 */

import { element } from "./elements.js";
import { unpack } from "./packing.js";

const MAX_LABELS = 4; // under one stimulus

/** Return one RDM as `{members, values, step, between(row, column)}`. Rows count within `members`. */
export async function loadRdm(set, layer) {
  const packed = set.layers[layer].values;
  const values = await unpack(packed);
  const n = set.members.length;
  function between(row, column) {
    if (row === column) return Number.NaN;
    const first = Math.min(row, column);
    const second = Math.max(row, column);
    return values[first * n - (first * (first + 1)) / 2 + second - first - 1]; // SciPy's condensed order
  }
  return { members: set.members, values, step: packed.step, between };
}

/** Return where each of the `wanted` stimuli stands among the `members`, or -1 where it does not. */
export function rowsOf(wanted, members) {
  const rowOf = new Map(members.map((stimulus, row) => [stimulus, row]));
  return wanted.map((stimulus) => rowOf.get(stimulus) ?? -1);
}

/** Write a dissimilarity with no more digits than its packing kept, and with three at most. */
export function formatValue(value, step) {
  if (Number.isNaN(value)) return "not measured";
  const size = Math.floor(Math.log10(Math.abs(value) || 1));
  const kept = step ? size - Math.floor(Math.log10(step)) + 1 : 3;
  const digits = Math.min(Math.max(kept, 1), 3);
  return value.toLocaleString("en", { maximumSignificantDigits: digits }).replace("-", "−");
}

/** Return a stimulus's picture, or nothing where the report holds none. Its name always stands beside it. */
export function pictureOf(study, stimulus) {
  const { picture } = study.stimuli[stimulus];
  if (!picture) return "";
  return element("img", { src: `data:image/jpeg;base64,${picture}`, alt: "", draggable: "false" });
}

/** Return a stimulus's picture, name and labels. */
export function portraitOf(study, stimulus) {
  const labels = study.attributes
    .filter(({ levels, codes }) => codes[stimulus] < levels.length)
    .slice(0, MAX_LABELS)
    .map(({ name, levels, codes }) => element("span", {}, `${name}: ${levels[codes[stimulus]]}`));
  return element(
    "div",
    { class: "explore-portrait" },
    pictureOf(study, stimulus),
    element("strong", {}, study.stimuli[stimulus].name),
    ...labels,
  );
}

/** Return a card that shows a pair of stimuli, and that a screen reader reads when it changes. */
export function pairCard(study) {
  const card = element("div", { class: "explore-pair", role: "status" });
  return {
    element: card,
    /** `values` is a list of [name, text]. */
    show(first, second, values) {
      const rows = values.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
      card.replaceChildren(portraitOf(study, first), portraitOf(study, second), element("dl", {}, ...rows));
    },
    say(text) {
      card.replaceChildren(element("p", { class: "explore-note" }, text));
    },
  };
}
