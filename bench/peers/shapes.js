// The parameters and batches of programs/models.py, by PyTorch's names and in its layouts.
import { integers, range, uniform } from "./kit.js";

const biased = (name, shape) => ({ [`${name}.weight`]: shape, [`${name}.bias`]: [shape[0]] });

export const RESNET_FACTORS = [1, 1, 1, 2, 2, 4, 4, 8, 8];

function residualBlock(name, inputs, outputs) {
  const convolution = (index, from, size) => ({
    [`${name}.conv${index}.weight`]: [outputs, from, size, size],
    ...biased(`${name}.bn${index}`, [outputs]),
  });
  const shortcut = inputs === outputs ? {} : convolution(3, inputs, 1);
  return { ...convolution(1, inputs, 3), ...convolution(2, outputs, 3), ...shortcut };
}

const transformerBlock = (name, width) => ({
  ...biased(`${name}.ln1`, [width]),
  ...biased(`${name}.qkv`, [3 * width, width]),
  ...biased(`${name}.out`, [width, width]),
  ...biased(`${name}.ln2`, [width]),
  ...biased(`${name}.up`, [4 * width, width]),
  ...biased(`${name}.down`, [width, 4 * width]),
});

export const parameterShapes = {
  mlp: ({ width }) => ({
    ...biased("fc1", [width, 784]),
    ...biased("fc2", [width, width]),
    ...biased("fc3", [10, width]),
  }),
  cnn: ({ width }) => ({
    ...biased("conv1", [width, 1, 3, 3]),
    ...biased("conv2", [2 * width, width, 3, 3]),
    ...biased("fc1", [128, 2 * width * 144]),
    ...biased("fc2", [10, 128]),
  }),
  resnet: ({ width }) =>
    Object.assign(
      { "conv1.weight": [width, 3, 3, 3], ...biased("bn1", [width]) },
      ...range(8).map((i) =>
        residualBlock(`blocks.${i}`, width * RESNET_FACTORS[i], width * RESNET_FACTORS[i + 1]),
      ),
      biased("fc", [10, 8 * width]),
    ),
  decoder: ({ width, layers, vocabulary, context = 1024 }) =>
    Object.assign(
      { "tokens.weight": [vocabulary, width], "positions.weight": [context, width] },
      ...range(layers).map((i) => transformerBlock(`blocks.${i}`, width)),
      biased("ln", [width]),
    ),
  llama({ width, hidden, layers, heads, shared_heads, vocabulary }) {
    const shared = [(width / heads) * shared_heads, width];
    const attention = { ln1: [width], q: [width, width], k: shared, v: shared, out: [width, width] };
    const feed = { ln2: [width], gate: [hidden, width], up: [hidden, width], down: [width, hidden] };
    const block = Object.entries({ ...attention, ...feed });
    const blocks = range(layers).flatMap((i) => block.map(([name, s]) => [`blocks.${i}.${name}`, s]));
    return { tokens: [vocabulary, width], ln: [width], ...Object.fromEntries(blocks) };
  },
  gpt: (size) => ({
    ...parameterShapes.decoder(size),
    ...biased("head", [size.vocabulary, size.width]),
  }),
};

export const isTable = (name) => name === "tokens.weight" || name === "positions.weight";

export function batchOf({ kind, batch, context, vocabulary }) {
  if (kind === "gpt") {
    const shape = [batch, context];
    return { shape, x: integers("x", shape, vocabulary), y: integers("y", shape, vocabulary) };
  }
  const shape = [batch, ...{ mlp: [784], cnn: [1, 28, 28], resnet: [3, 32, 32] }[kind]];
  return { shape, x: uniform("x", shape), y: integers("y", [batch], 10) };
}
