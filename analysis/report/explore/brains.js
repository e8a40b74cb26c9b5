/** Choose a brain map and a threshold, and read its values. Nothing is unpacked until the reader opens the view. */
import { colourScale, decimals, legendOf, painter, shownUnits } from "./brain_colours.js";
import { surfaceView } from "./brain_surface.js";
import { volumeView } from "./brain_volume.js";
import { button, element, labelled, menu } from "./elements.js";
import { readData, unpack } from "./packing.js";

const whole = (number) => number.toLocaleString("en");

/** Return each vertex's unit, which is its searchlight or its parcel, or -1. */
async function readUnits(packedSteps) {
  const units = await unpack(packedSteps);
  for (let vertex = 1; vertex < units.length; vertex++) units[vertex] += units[vertex - 1];
  return units;
}

async function readMap(packed, palettes) {
  const values = await unpack(packed.values);
  const passing = packed.passing && (await unpack(packed.passing));
  return { ...packed, values, passing, scale: colourScale(values, packed.centre, palettes) };
}

/** Return a menu of maps under their kinds. Each option's value is its map's index. */
function mapMenuOf(maps) {
  const groups = new Map(maps.map(({ kind }) => [kind, element("optgroup", { label: kind })]));
  maps.forEach(({ kind, title }, value) => {
    groups.get(kind).append(element("option", { value }, title));
  });
  return element("select", {}, ...groups.values());
}

/** Say what the map's test found, and how much of the map is in colour. */
function summaryOf(map, shown, noun) {
  const measured = whole(map.values.filter((value) => !Number.isNaN(value)).length);
  const inColour = `In colour: ${whole(shown.length)} of ${measured}`;
  if (!map.passing) return `${map.kind}. No test is shown for this map, so a colour is not a finding. ${inColour}.`;
  const nPassing = map.passing.reduce((sum, flag) => sum + flag, 0);
  const nFailing = shown.filter((unit) => !map.passing[unit]).length;
  const warning = nFailing ? `, including ${whole(nFailing)} failing the test` : "";
  return `${map.kind}: ${whole(nPassing)} of ${measured} ${noun} ${map.test}. ${inColour}${warning}.`;
}

/** Fill `host` with one source's controls and view. Return a function that frees the view. */
async function showSource(host, source, data) {
  const unitOf = await readUnits(data.arrays[source.unitSteps]);
  const view = source.volume
    ? volumeView(source.volume, (voxel) => unitOf[voxel] >= 0, choose)
    : await surfaceView(source, data, choose);
  const mapMenu = mapMenuOf(source.maps);
  const threshold = element("input", { type: "range", min: 0, step: 0.001, value: 0 });
  const thresholdField = labelled("", threshold);
  const onlyPassing = element("input", { type: "checkbox" });
  const rank = element("input", { type: "number", min: 1, class: "brains-rank" });
  const legend = element("div", { class: "brains-legend" });
  const reading = element("p", { class: "brains-reading", role: "status" });
  const summary = element("p", { class: "explore-note brains-summary", role: "status" });
  let map;
  let shown = [];
  let chosen = null; // a vertex
  let wantsOnlyPassing = true;
  let frame;

  function choose(vertex, turn = false) {
    chosen = vertex;
    view.mark(vertex, turn);
    reading.textContent = vertex === null ? "" : readingAt(vertex);
    if (!turn) rank.value = shown.indexOf(unitOf[vertex]) + 1 || "";
  }

  function readingAt(vertex) {
    const unit = unitOf[vertex];
    const place = source.parcels?.[unit] ?? view.describe(vertex);
    if (unit < 0 || Number.isNaN(map.values[unit])) return `At ${place}, nothing was measured.`;
    const verdict = map.passing ? `, which ${map.passing[unit] ? "passes" : "does not pass"} the test` : "";
    return `At ${place}, ${map.label} = ${decimals(map.values[unit])}${verdict}.`;
  }

  function repaint() {
    shown = shownUnits(map, threshold.valueAsNumber, onlyPassing.checked);
    const colourOf = painter(map, shown);
    view.paint((vertex) => colourOf(unitOf[vertex]));
    const cut = decimals(threshold.valueAsNumber);
    const hidden = map.centre === null ? `under ${cut}` : `within ${cut} of ${map.centre}`;
    thresholdField.firstChild.textContent = `Hide values ${hidden} (not a test)`;
    summary.textContent = summaryOf(map, shown, source.parcels ? "parcels" : "searchlights");
    rank.max = shown.length;
    rank.disabled = shown.length === 0;
    choose(chosen ?? (shown.length ? unitOf.indexOf(shown[0]) : null));
  }

  async function showMap() {
    const index = mapMenu.value;
    const read = await readMap(source.maps[index], data.colours);
    if (index !== mapMenu.value) return; // the reader has moved on
    map = read;
    threshold.max = map.scale.reach.toFixed(3);
    onlyPassing.disabled = !map.passing;
    onlyPassing.checked = wantsOnlyPassing && Boolean(map.passing);
    legend.replaceChildren(...legendOf(map));
    repaint();
  }

  mapMenu.addEventListener("change", showMap);
  threshold.addEventListener("input", () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(repaint);
  });
  onlyPassing.addEventListener("change", () => {
    wantsOnlyPassing = onlyPassing.checked;
    repaint();
  });
  rank.addEventListener("input", () => {
    const unit = shown[rank.valueAsNumber - 1];
    if (unit !== undefined) choose(unitOf.indexOf(unit), true);
  });

  const controls = element(
    "div",
    { class: "explore-controls" },
    labelled("Map", mapMenu),
    thresholdField,
    element("label", { class: "brains-check" }, onlyPassing, "Only what passes the test"),
  );
  const readout = element("div", { class: "explore-controls" }, labelled("Go to rank", rank), reading);
  host.replaceChildren(controls, summary, view.element, legend, readout);
  if (source.nLeftOut) {
    const text = `To keep this file small, ${whole(source.nLeftOut)} more maps are only in the still figures.`;
    host.append(element("p", { class: "explore-note" }, text));
  }
  await showMap();
  return view.close;
}

async function openBrains(root) {
  const data = readData("brains");
  const host = element("div");
  root.replaceChildren(host);
  let showing = showSource(host, data.sources[0], data);
  if (data.sources.length > 1) {
    const names = data.sources.map((source) => source.name);
    const sourceMenu = menu(names, (index) => {
      // One after the other, so that the last choice is the one that stays.
      showing = showing.then((close) => {
        close();
        return showSource(host, data.sources[index], data);
      });
    });
    root.prepend(element("div", { class: "explore-controls" }, labelled("Source", sourceMenu)));
  } else {
    root.prepend(element("p", { class: "explore-note" }, `${data.sources[0].name}.`));
  }
  await showing;
  root.querySelector("select").focus({ preventScroll: true }); // the button that had the focus is gone
}

const brainsRoot = document.getElementById("brains");
const opener = button("Open the maps", () => openBrains(brainsRoot));
brainsRoot.append(element("div", { class: "explore-controls" }, opener));
