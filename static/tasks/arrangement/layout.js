// Where the circle, the waiting faces and the enlarged one go on a stage of a given size. Pixels count from its centre.

const LARGEST = 88;
const COMFORTABLE = 48;
const SMALLEST = 16;
const MARGIN = 3;
const MAX_COVERED = 0.3; // of the circle, by all faces together
const LARGEST_ENLARGED = 340;
const SMALLEST_ENLARGED = 160;
const GAP = 6; // around the enlarged face
const QUARTER = Math.PI / 2;

/** The distance at which two squares cannot overlap in any direction. */
const clearance = (size) => size * Math.SQRT2 + 1;

/** Return the parts of a ring that lie on the stage, each with how many faces it holds. */
function arcsOf(radius, size, width, height) {
  const step = 2 * Math.asin(Math.min(1, clearance(size) / 2 / radius));
  const [reachX, reachY] = [width, height].map((side) => (side - size) / 2 - MARGIN);
  const fitsAcross = reachX >= radius;
  const fitsUp = reachY >= radius;
  if (fitsAcross && fitsUp)
    return [{ radius, closed: true, from: -QUARTER, to: 3 * QUARTER, room: Math.floor((4 * QUARTER) / step) }];
  // Within a quadrant, the ring is on the stage from `low` to `high`.
  const low = fitsAcross ? 0 : Math.max(Math.acos(reachX / radius), step / 2);
  const high = fitsUp ? QUARTER : Math.min(Math.asin(reachY / radius), QUARTER - step / 2);
  if (low > high) return [];
  let spans = [
    [low, high],
    [Math.PI - high, Math.PI - low],
  ];
  if (fitsAcross) spans = [[-high, high]];
  if (fitsUp) spans = [[low, Math.PI - low]];
  return spans
    .flatMap(([from, to]) => [
      [from, to],
      [from + Math.PI, to + Math.PI],
    ])
    .map(([from, to]) => ({ radius, from, to, room: Math.floor((to - from) / step) + 1 }));
}

/** How far along an arc one of its `count` faces lies, from 0 to 1. The two ends of a whole ring are one point. */
function shareOfArc(arc, index, count) {
  if (arc.closed) return index / count;
  return count > 1 ? index / (count - 1) : 0.5;
}

/** Spread the faces over as few rings as hold them, at equal steps along each. Null if they do not fit. */
function homesAround(count, radius, size, width, height, maxRings) {
  const arcs = [];
  let room = 0;
  for (let ring = 0; room < count; ring++) {
    const more = arcsOf(radius + clearance(size) * (ring + 0.5) + MARGIN, size, width, height);
    if (!more.length || ring === maxRings) return null;
    arcs.push(...more);
    room += more.reduce((sum, arc) => sum + arc.room, 0);
  }
  const homes = [];
  for (const arc of arcs) {
    const share = Math.round(((count - homes.length) * arc.room) / room);
    room -= arc.room;
    for (let index = 0; index < share; index++) {
      const angle = arc.from + (arc.to - arc.from) * shareOfArc(arc, index, share);
      homes.push([arc.radius * Math.cos(angle), arc.radius * Math.sin(angle)]);
    }
  }
  return homes;
}

/** Whether two squares overlap, each given by its centre and its side. */
export function overlaps([x, y], side, [otherX, otherY], otherSide) {
  return Math.max(Math.abs(x - otherX), Math.abs(y - otherY)) < (side + otherSide) / 2;
}

/** Whether a square leaves in view the circle and the faces on its rim. */
function clearsCircle([x, y], side, radius, size) {
  const gapTo = (centre) => Math.max(0, Math.abs(centre) - (side + size) / 2);
  return Math.hypot(gapTo(x), gapTo(y)) >= radius;
}

/** The centre of a square in the stage's lower right corner. */
const cornerFor = (side, width, height) => [(width - side) / 2 - GAP, (height - side) / 2 - GAP];

/** The side of the largest square that fits into a corner of the stage, clear of the circle. */
function enlargedSide(radius, size, width, height) {
  let side = Math.floor(Math.min(LARGEST_ENLARGED, 0.5 * height, 0.4 * width));
  while (side > size && !clearsCircle(cornerFor(side, width, height), side, radius, size)) side -= 2;
  return side;
}

/** Return { side, spots }: the size of the enlarged face, and the centres at which it stays clear of the circle. */
export function enlargedSpots({ size, radius, homes }, width, height) {
  const side = enlargedSide(radius, size, width, height);
  // On a large stage, just beyond the faces is far enough.
  const [x, y] = cornerFor(side, width, height).map((corner, axis) => {
    const outermost = Math.max(radius, ...homes.map((home) => Math.abs(home[axis])));
    return Math.min(corner, outermost + (side + size) / 2 + GAP);
  });
  const around = [-x, 0, x].flatMap((across) => [-y, 0, y].map((down) => [across, down]));
  const isCorner = ([across, down]) => across !== 0 && down !== 0;
  return { side, spots: around.filter((spot) => isCorner(spot) || clearsCircle(spot, side, radius, size)) };
}

/** Return { size, radius, homes }: one whole ring if that leaves room, and otherwise arcs beside a large circle. */
export function layout(count, width, height) {
  const half = Math.min(width, height) / 2;
  const roomy = (size, radius) => count * size ** 2 <= MAX_COVERED * Math.PI * radius ** 2;
  const minSide = Math.min(SMALLEST_ENLARGED, 0.6 * half);
  const leavesCorner = (size, radius) => clearsCircle(cornerFor(minSide, width, height), minSide, radius, size);
  for (let size = LARGEST; size >= COMFORTABLE; size -= 4) {
    const radius = half - (size + clearance(size)) / 2 - 2 * MARGIN - 0.5;
    if (!roomy(size, radius) || !leavesCorner(size, radius)) continue;
    const homes = homesAround(count, radius, size, width, height, 1);
    if (homes) return { size, radius, homes };
  }
  for (let size = LARGEST; size >= SMALLEST; size -= 4) {
    const largest = half - size / 2 - MARGIN; // a face on the rim stays on the stage
    for (let radius = largest; radius > 0 && radius >= (size > COMFORTABLE ? 0.9 : 0.62) * largest; radius -= 4) {
      if ((size > COMFORTABLE && !roomy(size, radius)) || !leavesCorner(size, radius)) continue;
      const homes = homesAround(count, radius, size, width, height);
      if (homes) return { size, radius, homes };
    }
  }
  // The window has been shrunk to almost nothing. Positions are kept for when it grows again.
  return {
    size: SMALLEST,
    radius: Math.max(half, 1),
    homes: Array.from({ length: count }, () => [-half, -half]),
  };
}
