/** Read what `packing.py` and `inlining.py` put in the page. */

const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
};

/** Return the data that `inline` was given under this name. */
export function readData(name) {
  return JSON.parse(document.getElementById(`${name}-data`).textContent);
}

/** Return the flat typed array of `pack`, or the Float32Array of `pack_rounded`, with NaN for missing values. */
export async function unpack(packed) {
  const text = atob(packed.data);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const codes = new ARRAY_TYPES[packed.type](await new Response(stream).arrayBuffer());
  if (packed.step === undefined) return codes;

  const values = new Float32Array(codes.length);
  for (let index = 0; index < codes.length; index++) {
    values[index] = codes[index] === 0 ? Number.NaN : packed.low + (codes[index] - 1) * packed.step;
  }
  return values;
}
