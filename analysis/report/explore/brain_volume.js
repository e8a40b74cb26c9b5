/** Three slices through a volume, which cross at the chosen voxel. */
import { element, labelled } from "./elements.js";

// Each slice's axis, the axes of its right and its top, and what lies on those sides.
const SLICES = [
  { axis: 0, across: 1, up: 2, sides: "back to front" },
  { axis: 1, across: 0, up: 2, sides: "left to right" },
  { axis: 2, across: 0, up: 1, sides: "left to right" },
];
const CANVAS_PIXELS = 480;

/** Return the view of a volume, with the same members as that of a surface. */
export function volumeView({ shape, sizes, origin, steps }, isInside, onPick) {
  const voxelAt = ([x, y, z]) => (x * shape[1] + y) * shape[2] + z;
  const indicesOf = (voxel) => [shape[1] * shape[2], shape[2], 1].map((n, axis) => Math.floor(voxel / n) % shape[axis]);
  const millimetres = (indices) =>
    origin.map((start, axis) => {
      const position = indices.reduce((sum, index, along) => sum + index * steps[along][axis], start);
      return String(Math.round(position * 10) / 10).replace("-", "−");
    });
  const pixelsPerMillimetre = CANVAS_PIXELS / Math.max(...shape.map((count, axis) => count * sizes[axis]));
  let cursor = shape.map((count) => Math.floor(count / 2));
  let colourOf;

  function makeSlice({ axis, across, up, sides }) {
    const canvas = element("canvas", { width: CANVAS_PIXELS, height: CANVAS_PIXELS, role: "img" });
    const slider = element("input", { type: "range", min: 0, max: shape[axis] - 1 });
    const field = labelled("", slider);
    const [wide, tall] = [across, up].map((along) => sizes[along] * pixelsPerMillimetre);
    const left = (CANVAS_PIXELS - wide * shape[across]) / 2;
    const bottom = (CANVAS_PIXELS + tall * shape[up]) / 2;

    slider.addEventListener("input", () => onPick(voxelAt(cursor.with(axis, slider.valueAsNumber))));
    canvas.addEventListener("click", (event) => {
      const zoom = CANVAS_PIXELS / canvas.clientWidth;
      const column = Math.floor((event.offsetX * zoom - left) / wide);
      const row = Math.floor((bottom - event.offsetY * zoom) / tall);
      const isWithin = column >= 0 && column < shape[across] && row >= 0 && row < shape[up];
      if (isWithin) onPick(voxelAt(cursor.with(across, column).with(up, row)));
    });

    function draw() {
      const pen = canvas.getContext("2d");
      pen.clearRect(0, 0, CANVAS_PIXELS, CANVAS_PIXELS);
      for (let column = 0; column < shape[across]; column++) {
        for (let row = 0; row < shape[up]; row++) {
          const voxel = voxelAt(cursor.with(across, column).with(up, row));
          if (!isInside(voxel)) continue;
          pen.fillStyle = `rgb(${colourOf(voxel)})`;
          const [x, y] = [left + column * wide, bottom - (row + 1) * tall].map(Math.floor);
          pen.fillRect(x, y, Math.ceil(wide), Math.ceil(tall));
        }
      }
      const box = [left + cursor[across] * wide - 2, bottom - (cursor[up] + 1) * tall - 2, wide + 4, tall + 4];
      // Black on white shows against every colour.
      Object.assign(pen, { strokeStyle: "white", lineWidth: 7 }).strokeRect(...box);
      Object.assign(pen, { strokeStyle: "black", lineWidth: 3 }).strokeRect(...box);
      const position = `${"xyz"[axis]} = ${millimetres(cursor)[axis]} mm`;
      slider.value = cursor[axis];
      slider.setAttribute("aria-valuetext", position);
      field.firstChild.textContent = `${position}, ${sides}`;
      canvas.setAttribute("aria-label", `The slice at ${position}`);
    }
    return { element: element("div", {}, canvas, field), draw };
  }

  const slices = SLICES.map(makeSlice);
  return {
    element: element("div", { class: "brains-slices" }, ...slices.map((slice) => slice.element)),
    describe: (voxel) => `[${millimetres(indicesOf(voxel)).join(", ")}] mm`,
    paint(newColourOf) {
      colourOf = newColourOf;
    },
    mark(voxel) {
      if (voxel !== null) cursor = indicesOf(voxel);
      for (const slice of slices) slice.draw();
    },
    close() {},
  };
}
