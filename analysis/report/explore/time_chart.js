/** Draw time courses as SVG, at the size that they are shown in, so that their text stays legible on a phone. */

const MARGIN = { left: 58, right: 14, top: 8, bottom: 40 };
const BAR_PIXELS = 6; // for each course's row of significant clusters

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Return at most about `most` round numbers between two ends. */
function ticksBetween(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= most);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) ticks.push(Number((count * step).toFixed(6)));
  return ticks;
}

/** Return the first and the last index of each stretch of indices for which `holds` is true. */
function stretches(length, holds) {
  const found = [];
  for (let index = 0; index < length; index++) {
    if (!holds(index)) continue;
    if (found.at(-1)?.[1] === index - 1) found.at(-1)[1] = index;
    else found.push([index, index]);
  }
  return found;
}

/** Return the lowest and the highest value that some courses need, with 0 between them. */
function extentOf(courses) {
  let [low, high] = [0, 0.001];
  for (const course of courses) {
    course.r.forEach((r, index) => {
      if (Number.isNaN(r)) return;
      const se = course.se[index] || 0;
      const ceiling = course === courses[0] ? [course.lower[index] || 0, course.upper[index] || 0] : [];
      low = Math.min(low, r - se, ...ceiling);
      high = Math.max(high, r + se, ...ceiling);
    });
  }
  return [low, high];
}

/**
 * Draw some courses with the first one's noise ceiling. Return the `svg`, `moveTo(index)` for the line that marks a
 * time, and `indexAt(pixel)` for the time that is nearest to a position.
 */
export function timeChart(times, courses, label, width) {
  const height = Math.min(340, Math.max(240, 0.5 * width)) + BAR_PIXELS * courses.length;
  const floor = height - MARGIN.bottom;
  const curveFloor = floor - BAR_PIXELS * (courses.length + 1);
  const right = width - MARGIN.right;
  const half = times.length > 1 ? (times[1] - times[0]) / 2 : 1;
  const [start, end] = [times[0] - half, times.at(-1) + half];
  const [low, high] = extentOf(courses);
  const x = (time) => MARGIN.left + ((time - start) / (end - start)) * (right - MARGIN.left);
  const y = (value) => curveFloor - ((value - low) / (high - low)) * (curveFloor - MARGIN.top);
  const line = (x1, y1, x2, y2, more) => shape("line", { x1, y1, x2, y2, stroke: "#99a3b0", ...more });
  const text = (words, more) => shape("text", { "text-anchor": "middle", ...more }, words);
  const signed = (number) => String(number).replace("-", "−");

  /** Return the points of a curve in each stretch where it has values. */
  const pieces = (values) =>
    stretches(times.length, (index) => !Number.isNaN(values[index])).map(([first, last]) =>
      times.slice(first, last + 1).map((time, index) => `${x(time)},${y(values[first + index])}`),
    );
  const band = (lower, upper, more) => {
    const tops = pieces(upper.map((value, index) => (Number.isNaN(lower[index]) ? Number.NaN : value)));
    const bottoms = pieces(lower.map((value, index) => (Number.isNaN(upper[index]) ? Number.NaN : value)));
    return tops.map((top, index) =>
      shape("polygon", { points: [...top, ...bottoms[index].reverse()].join(" "), ...more }),
    );
  };

  const svg = shape("svg", {
    width,
    height,
    role: "img",
    "aria-label": `${label} over time. The table has the values.`,
  });
  if (courses.length) svg.append(...band(courses[0].lower, courses[0].upper, { fill: "#e2e2e2" }));
  svg.append(line(MARGIN.left, y(0), right, y(0)), line(MARGIN.left, floor, right, floor));
  if (start < 0 && end > 0) svg.append(line(x(0), MARGIN.top, x(0), floor));
  for (const tick of ticksBetween(start, end, width / 90)) {
    svg.append(line(x(tick), floor, x(tick), floor + 4), text(signed(tick), { x: x(tick), y: floor + 17 }));
  }
  for (const tick of ticksBetween(low, high, 6)) {
    svg.append(line(MARGIN.left - 4, y(tick), MARGIN.left, y(tick)));
    svg.append(text(signed(tick), { x: MARGIN.left - 7, y: y(tick) + 4, "text-anchor": "end" }));
  }
  svg.append(line(MARGIN.left, MARGIN.top, MARGIN.left, floor));
  svg.append(text("Time from the stimulus (ms)", { x: (MARGIN.left + right) / 2, y: height - 5 }));
  svg.append(text(label, { transform: `translate(12 ${curveFloor / 2}) rotate(-90)` }));

  courses.forEach(({ r, se, significant, colour }, row) => {
    const [lower, upper] = [-1, 1].map((sign) => r.map((value, index) => value + sign * se[index]));
    svg.append(...band(lower, upper, { fill: colour, opacity: 0.18 }));
    for (const points of pieces(r)) {
      // The first point comes twice, so that a lone value shows as a dot.
      svg.append(shape("polyline", { points: [points[0], ...points].join(" "), stroke: colour }));
    }
    const level = curveFloor + BAR_PIXELS * (row + 1);
    for (const [first, last] of stretches(times.length, (index) => significant[index])) {
      const style = { stroke: colour, "stroke-width": 4, class: "times-cluster" };
      svg.append(line(x(times[first] - half), level, x(times[last] + half), level, style));
    }
  });

  const cursor = line(0, MARGIN.top, 0, floor, { stroke: "#1c2430", "stroke-width": 1.5 });
  svg.append(cursor);
  return {
    svg,
    moveTo: (index) => cursor.setAttribute("transform", `translate(${x(times[index])})`),
    indexAt(pixel) {
      const distances = times.map((time) => Math.abs(x(time) - pixel));
      return distances.indexOf(Math.min(...distances));
    },
  };
}
