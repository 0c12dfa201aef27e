// The data and digests of programs/kit.py, number for number.

const PERIOD = 1_000_003;
const DIGEST_SAMPLES = 256;

const table = Float32Array.from({ length: PERIOD }, (_, index) => {
  let bits = index;
  for (const multiplier of [0x9e3779b1, 0x85ebca6b, 0xc2b2ae35]) {
    bits = Math.imul(bits, multiplier);
    bits ^= bits >>> 15;
  }
  return (bits >>> 8) / 2 ** 23 - 1;
});

export const count = (shape) => shape.reduce((total, size) => total * size, 1);
export const range = (length) => Array.from({ length }, (_, index) => index);

export function uniform(name, shape, scale = 1, offset = 0) {
  const start = [...name].reduce((seed, letter) => (seed * 131 + letter.charCodeAt(0)) % PERIOD, 0);
  const values = new Float32Array(count(shape));
  for (let i = 0; i < Math.min(values.length, PERIOD); i++) {
    values[i] = Math.fround(table[(start + i) % PERIOD] * Math.fround(scale)) + offset;
  }
  for (let at = PERIOD; at < values.length; at += PERIOD) values.copyWithin(at, 0, PERIOD);
  return values;
}

export function integers(name, shape, high) {
  return Int32Array.from(uniform(name, shape), (value) => ((value + 1) / 2) * high);
}

export function parameter(name, shape) {
  if (shape.length > 1) return uniform(name, shape, 1 / Math.sqrt(count(shape.slice(1))));
  return uniform(name, shape, 0.01, name.endsWith("weight") ? 1 : 0);
}

export function digest(values) {
  const samples = Math.min(values.length, DIGEST_SAMPLES);
  const at = (i) => Math.floor((i * (values.length - 1)) / Math.max(samples - 1, 1));
  let total = 0;
  for (let i = 0; i < values.length; i++) total += Math.abs(values[i]);
  return [...range(samples).map((i) => values[at(i)]), total / values.length];
}

export const lossCheck = (step) => async (first) => {
  const second = await step();
  return [first, first - second, second - (await step())];
};

/** The operands of programs/operations.py, as `{ values, shape }`. */
export function operands({ kind, shape, other }) {
  if (other) {
    return [
      { values: uniform("a", shape), shape },
      { values: uniform("b", other), shape: other },
    ];
  }
  const x = { values: uniform("x", shape, 2, 0.5), shape };
  const row = shape.slice(-1);
  const affine = ["weight", "bias"].map((name) => ({ values: parameter(name, row), shape: row }));
  return kind === "layer_norm" ? [x, ...affine] : [x];
}
