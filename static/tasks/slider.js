// A slider with no starting value, for pairwise and rating trials. Its thumb is hidden until the worker chooses.

import { element, say } from "../worker/page.js";

const MAX_TICKS = 15;
const THUMB = 28; // pixels, as in slider.css
const MOVING_KEYS = /^(Arrow|Page|Home$|End$)/;

/** Follow the pointer too, since choosing the hidden thumb's own value moves nothing and so sends no event. */
function followPointer(input, count, choose) {
  const chooseAt = ({ clientX }) => {
    const { left, width } = input.getBoundingClientRect();
    const share = (clientX - left - THUMB / 2) / (width - THUMB);
    choose(Math.round(Math.min(Math.max(share, 0), 1) * (count - 1)));
  };
  input.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" && event.button === 0) chooseAt(event);
  });
  // A finger may only be scrolling past, so it counts when it lifts. Some touch browsers ignore a tap on the track.
  input.addEventListener("pointerup", (event) => {
    if (event.pointerType !== "mouse") chooseAt(event);
  });
}

/**
 * Draw a slider over `values`, which are evenly spaced numbers as text. `low` and `high` label its ends.
 * Return its `element` and `input`, `chosen()`, which gives the index of its value or null, and `choose(index)`.
 */
export function drawSlider({ values, label, low, high }) {
  const lowest = Number(values[0]);
  const step = Number((values[1] - lowest).toPrecision(10));
  const input = element("input", {
    type: "range",
    min: values[0],
    max: values.at(-1),
    step,
    value: values[Math.floor((values.length - 1) / 2)],
    className: "untouched",
    "aria-label": label,
    "aria-valuetext": say("no_answer"),
  });
  const hasAllTicks = values.length <= MAX_TICKS;
  const ticks = (hasAllTicks ? values : [values[0], values.at(-1)]).map((value) => element("span", {}, value));
  const readout = element("span", { className: "readout", hidden: true, "aria-hidden": true });

  let index = null;
  input.addEventListener("input", () => {
    index = Math.round((input.valueAsNumber - lowest) / step);
    input.className = "";
    input.removeAttribute("aria-valuetext");
    readout.textContent = values[index];
    readout.style.left = `calc(${THUMB / 2}px + ${index / (values.length - 1)} * (100% - ${THUMB}px))`;
    readout.hidden = false;
    for (const tick of ticks) tick.className = tick.textContent === values[index] ? "chosen" : "";
  });
  const choose = (wanted) => {
    if (input.matches(":disabled")) return;
    input.value = values[wanted];
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  followPointer(input, values.length, choose);
  input.addEventListener("keyup", (event) => {
    if (MOVING_KEYS.test(event.key)) input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  for (const tick of ticks) tick.onclick = () => choose(values.indexOf(tick.textContent));

  const drawn = element(
    "div",
    { className: "slider" },
    input,
    !hasAllTicks && readout,
    element("div", { className: "ticks", "aria-hidden": true }, ...ticks),
    (low || high) && element("div", { className: "ends" }, element("span", {}, low), element("span", {}, high)),
  );
  return { element: drawn, input, chosen: () => index, choose };
}
