/**
 * Lay the stimuli of an RDM out on a grid. It runs in the page, because scaling every layer and set beforehand would
 * take longer than the analysis.
 */

const POWER_ROUNDS = 30;
const MAX_SCALING_ROUNDS = 200;
const MAX_PAIR_VISITS = 2e7; // large sets get fewer rounds, so that the page stays quick
const CELLS_PER_STIMULUS = 2.5; // the empty cells let the map keep its shape
const MIN_SIDE = 8; // a coarser grid would blur the distances of a small set
const SWAP_ROUNDS = 4;

/** Return the RDM as rows, shifted so that none is negative, as cross-validated distances can be. */
function targetDistances(rdm) {
  const lowest = rdm.values.reduce((low, value) => (Number.isNaN(value) ? low : Math.min(low, value)), 0);
  return rdm.members.map((_, row) => Float32Array.from(rdm.members, (_, column) => rdm.between(row, column) - lowest));
}

function dot(first, second) {
  let sum = 0;
  for (let index = 0; index < first.length; index++) sum += first[index] * second[index];
  return sum;
}

function centred(vector) {
  const mean = vector.reduce((sum, value) => sum + value) / vector.length;
  return vector.map((value) => value - mean);
}

/** Return the two axes of classical scaling, by power iteration. Unmeasured pairs count as average ones. */
function classicalAxes(targets) {
  let sum = 0;
  let count = 0;
  for (const row of targets) {
    for (const value of row) {
      if (Number.isNaN(value)) continue;
      sum += value;
      count++;
    }
  }
  const typical = count ? sum / count : 1;
  const squares = targets.map((row, own) =>
    row.map((value, other) => (own === other ? 0 : (Number.isNaN(value) ? typical : value) ** 2)),
  );

  const axes = [];
  for (const frequency of [1, 2.4]) {
    let axis = centred(Float32Array.from(targets, (_, index) => Math.sin(frequency * (index + 1)))); // any fixed start
    for (let round = 0; round < POWER_ROUNDS; round++) {
      axis = centred(Float32Array.from(squares, (row) => -dot(row, axis)));
      for (const earlier of axes) {
        const overlap = dot(axis, earlier);
        axis = axis.map((value, index) => value - overlap * earlier[index]);
      }
      const length = Math.sqrt(dot(axis, axis)) || 1;
      axis = axis.map((value) => value / length);
    }
    axes.push(axis);
  }
  const spread = (typical * Math.sqrt(targets.length)) / 2;
  return axes.map((axis) => axis.map((value) => value * spread));
}

/** Return `[xs, ys]` by metric MDS. Each point in turn moves to where its measured pairs want it, on average. */
function scaledPositions(rdm) {
  const targets = targetDistances(rdm);
  const [xs, ys] = classicalAxes(targets);
  const n = targets.length;
  const rounds = Math.min(MAX_SCALING_ROUNDS, MAX_PAIR_VISITS / n ** 2);
  for (let round = 0; round < rounds; round++) {
    for (let own = 0; own < n; own++) {
      const row = targets[own];
      let x = 0;
      let y = 0;
      let count = 0;
      for (let other = 0; other < n; other++) {
        if (Number.isNaN(row[other])) continue;
        const dx = xs[own] - xs[other];
        const dy = ys[own] - ys[other];
        const stretch = row[other] / (Math.sqrt(dx * dx + dy * dy) || 1);
        x += xs[other] + stretch * dx;
        y += ys[other] + stretch * dy;
        count++;
      }
      if (!count) continue;
      xs[own] = x / count;
      ys[own] = y / count;
    }
  }
  return [xs, ys];
}

/** Give each of the `points` a cell of its own: the nearest free one, and then swaps that shorten the moves. */
function ownCells(points, side) {
  const cost = (point, cell) => (point.x - cell.x) ** 2 + (point.y - cell.y) ** 2;
  const free = Array.from({ length: side ** 2 }, (_, index) => ({ x: index % side, y: Math.floor(index / side) }));
  const cells = points.map((point) => {
    let nearest = 0;
    for (let index = 1; index < free.length; index++) {
      if (cost(point, free[index]) < cost(point, free[nearest])) nearest = index;
    }
    return free.splice(nearest, 1)[0];
  });
  for (let round = 0; round < SWAP_ROUNDS; round++) {
    for (let a = 0; a < points.length; a++) {
      for (let b = 0; b < a; b++) {
        const now = cost(points[a], cells[a]) + cost(points[b], cells[b]);
        const swapped = cost(points[a], cells[b]) + cost(points[b], cells[a]);
        if (swapped < now) [cells[a], cells[b]] = [cells[b], cells[a]];
      }
    }
  }
  return cells;
}

/** Return `{side, cells}`: a square grid, and a `{row, x, y}` for each of the RDM's rows that has a measured pair. */
export function gridLayout(rdm) {
  const everyRow = [...rdm.members.keys()];
  const rows = everyRow.filter((row) => everyRow.some((other) => !Number.isNaN(rdm.between(row, other))));
  const side = Math.max(Math.ceil(Math.sqrt(CELLS_PER_STIMULUS * rows.length)), MIN_SIDE);
  const [xs, ys] = scaledPositions(rdm).map((axis) => rows.map((row) => axis[row]));
  // Both axes get the same scale, so that distances stay in proportion.
  const extent = Math.max(...[xs, ys].map((axis) => Math.max(...axis) - Math.min(...axis))) || 1;
  const [columns, lines] = [xs, ys].map((axis) => {
    const middle = (Math.max(...axis) + Math.min(...axis)) / 2;
    return axis.map((value) => ((value - middle) / extent + 0.5) * (side - 1));
  });
  const points = columns.map((x, index) => ({ x, y: lines[index] }));
  return { side, cells: ownCells(points, side).map((cell, index) => ({ row: rows[index], ...cell })) };
}
