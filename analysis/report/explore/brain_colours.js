/** What is shown of one brain map, and in which colours. */
import { element } from "./elements.js";

const NOT_MEASURED = [150, 150, 150];
const HIDDEN = [214, 214, 214];

/** Write a value with three decimals and a true minus sign. */
export function decimals(value) {
  return (Math.abs(value) < 0.0005 ? 0 : value).toFixed(3).replace("-", "−");
}

/** Return the ends of a map's colour scale and its colours. With no centre, it rises from 0. */
export function colourScale(values, centre, palettes) {
  let reach = 0.001;
  for (const value of values) {
    const distance = centre === null ? value : Math.abs(value - centre);
    if (distance > reach) reach = distance;
  }
  if (centre === null) return { low: 0, high: reach, reach, colours: palettes.rising };
  return { low: centre - reach, high: centre + reach, reach, colours: palettes.diverging };
}

/** Return the units that reach the threshold, and pass the test if that is asked for, from the highest value down. */
export function shownUnits(map, threshold, onlyPassing) {
  const units = [];
  map.values.forEach((value, unit) => {
    const distance = map.centre === null ? Math.max(value, 0) : Math.abs(value - map.centre);
    // The margin is for float32, in which 0.7 is a little less than 0.7.
    if (distance >= threshold - 1e-6 && (!onlyPassing || map.passing[unit])) units.push(unit);
  });
  return units.sort((first, second) => map.values[second] - map.values[first]);
}

/** Return a function that gives a unit's colour as [red, green, blue]. Unit -1 is outside all units. */
export function painter(map, shown) {
  const { low, high, colours } = map.scale;
  const painted = Array.from(map.values, (value) => (Number.isNaN(value) ? NOT_MEASURED : HIDDEN));
  for (const unit of shown) {
    const share = Math.max(0, (map.values[unit] - low) / (high - low));
    painted[unit] = colours[Math.round(share * (colours.length - 1))];
  }
  return (unit) => painted[unit] ?? NOT_MEASURED;
}

/** Return the parts of a map's legend. */
export function legendOf(map) {
  const { low, high, colours } = map.scale;
  const swatch = (background, kind) => {
    const made = element("span", { class: kind });
    made.style.background = background;
    return made;
  };
  const stops = colours.map((colour) => `rgb(${colour})`);
  const scale = swatch(`linear-gradient(to right, ${stops})`, "brains-scale");
  return [
    element("span", {}, `${map.label}: ${decimals(low)}`, scale, decimals(high)),
    element("span", {}, swatch(`rgb(${HIDDEN})`, "brains-swatch"), "hidden"),
    element("span", {}, swatch(`rgb(${NOT_MEASURED})`, "brains-swatch"), "not measured"),
  ];
}
