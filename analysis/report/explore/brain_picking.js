/**
 * Find the vertex under a click. plotly.js can too, but only for a mouse that moves, and its answer lags behind the
 * camera.
 */

const FIELD_OF_VIEW = Math.PI / 4; // plotly.js's, from the top to the bottom

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** Return each vertex as [right, up, depth]. The first two are in heights of the picture, from its centre. */
function projected(mesh, ranges, { x, y, z }) {
  const distance = Math.hypot(x, y, z);
  const flat = Math.hypot(x, y);
  const towards = [x / distance, y / distance, z / distance];
  const right = [-y / flat, x / flat, 0];
  const up = [-towards[2] * right[1], towards[2] * right[0], flat / distance];
  return Array.from({ length: mesh.size }, (_, vertex) => {
    const point = ranges.map(([low, high], axis) => (mesh.axes[axis][vertex] - low) / (high - low) - 0.5);
    const depth = distance - dot(point, towards);
    const height = 2 * depth * Math.tan(FIELD_OF_VIEW / 2);
    return [dot(point, right) / height, dot(point, up) / height, depth];
  });
}

/**
 * Return the nearest corner of the foremost triangle at [x, y], or null. `ranges` are the three sides of the scene's
 * cube, and `eye` is where the camera stands.
 */
export function vertexAt([x, y], meshes, ranges, eye) {
  let found = { vertex: null, depth: Number.POSITIVE_INFINITY };
  for (const mesh of meshes) {
    const points = projected(mesh, ranges, eye);
    const turnBetween = (a, b) => (points[a][0] - x) * (points[b][1] - y) - (points[b][0] - x) * (points[a][1] - y);
    const distanceTo = (corner) => Math.hypot(points[corner][0] - x, points[corner][1] - y);
    for (let face = 0; face < mesh.i.length; face++) {
      const [a, b, c] = [mesh.i[face], mesh.j[face], mesh.k[face]];
      const turns = [turnBetween(a, b), turnBetween(b, c), turnBetween(c, a)];
      if (turns.some((turn) => turn < 0) === turns.some((turn) => turn > 0)) continue; // outside the triangle
      const [nearest] = [a, b, c].sort((first, second) => distanceTo(first) - distanceTo(second));
      const depth = points[nearest][2];
      if (depth > 0 && depth < found.depth) found = { vertex: mesh.first + nearest, depth };
    }
  }
  return found.vertex;
}
