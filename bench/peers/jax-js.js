// jax-js on WebGPU. Every step is one `jit` function, and every read is asynchronous.
import { digest, lossCheck, operands, parameter, range } from "./kit.js";
import { batchOf, isTable, parameterShapes, RESNET_FACTORS } from "./shapes.js";
import * as jax from "./vendor/index.js";

const { jit, lax, nn, numpy: np, tree } = jax;
if (!(await jax.init("webgpu")).includes("webgpu")) throw new Error("jax-js found no WebGPU");
jax.defaultDevice("webgpu");

const manifest = await (await fetch("package.json")).json();
export const version = manifest.dependencies["@jax-js/jax"];

const resultOf = async (array) => digest(await array.data());
const layerNorm = (x, weight, bias) => nn.standardize(x, -1, { epsilon: 1e-5 }).mul(weight).add(bias);

const OPERATIONS = {
  matmul: (a, b) => np.matmul(a, b),
  matmul_left_transposed: (a, b) => np.matmul(a.transpose(), b),
  matmul_right_transposed: (a, b) => np.matmul(a, b.transpose()),
  elementwise: (x) => np.tanh(x.ref.mul(0.5).add(0.25)).mul(x.ref).add(nn.relu(x.sub(1)).mul(2)),
  sum: (x) => x.sum(),
  row_sums: (x) => x.sum(1),
  column_sums: (x) => x.sum(0),
  softmax: (x) => nn.softmax(x, -1),
  layer_norm: layerNorm,
};

export async function operate(size) {
  const inputs = operands(size).map(({ values, shape }) => np.array(values, { shape }));
  await jax.blockUntilReady(inputs);
  const operation = jit(OPERATIONS[size.kind]);
  return {
    step: () => operation(...tree.ref(inputs)),
    async wait(outputs) {
      // Each output is submitted at once, and one read then waits for them all.
      const submitted = jax.blockUntilReady(outputs);
      await Promise.all([submitted, outputs.at(-1).ref.flatten().slice([0, 1]).add(0).data()]);
    },
    result: resultOf,
    discard: tree.dispose,
    release: () => tree.dispose(inputs),
  };
}

function load(kind, size) {
  const loaded = ([name, shape]) => {
    const value = np.array(parameter(name, shape), { shape });
    return [name, shape.length === 2 && !isTable(name) ? value.transpose().add(0) : value];
  };
  return Object.fromEntries(Object.entries(parameterShapes[kind](size)).map(loaded));
}

// Each of these uses up the parameters that it names.
const linear = (p, name, x) => np.dot(x, p[`${name}.weight`]).add(p[`${name}.bias`]);
const norm = (p, name, x) => layerNorm(x, p[`${name}.weight`], p[`${name}.bias`]);
const perChannel = (values) => values.reshape([-1, 1, 1]);

function feedForward(p, name, x) {
  const hidden = linear(p, `${name}.up`, norm(p, `${name}.ln2`, x.ref));
  return x.add(linear(p, `${name}.down`, nn.gelu(hidden, { approximate: true })));
}

function normalizedConvolution(p, prefix, index, x, stride) {
  const filter = p[`${prefix}conv${index}.weight`];
  const side = (filter.shape[2] - 1) / 2;
  const padding = range(2).map(() => [side, side]);
  const y = lax.convGeneralDilated(x, filter, [stride, stride], padding);
  return nn
    .standardize(y, [0, 2, 3], { epsilon: 1e-5 })
    .mul(perChannel(p[`${prefix}bn${index}.weight`]))
    .add(perChannel(p[`${prefix}bn${index}.bias`]));
}

const MODELS = {
  mlp: (p, x) => linear(p, "fc3", nn.relu(linear(p, "fc2", nn.relu(linear(p, "fc1", x))))),

  cnn(p, x, { batch }) {
    for (const name of ["conv1", "conv2"]) {
      const y = lax.conv(x, p[`${name}.weight`], [1, 1], "VALID");
      x = nn.relu(y.add(perChannel(p[`${name}.bias`])));
    }
    const features = lax.reduceWindow(x, np.max, [2, 2], [2, 2]).reshape([batch, -1]);
    return linear(p, "fc2", nn.relu(linear(p, "fc1", features)));
  },

  resnet(p, x) {
    x = nn.relu(normalizedConvolution(p, "", 1, x, 1));
    for (const i of range(8)) {
      const [prefix, stride] = [`blocks.${i}.`, RESNET_FACTORS[i + 1] / RESNET_FACTORS[i]];
      const hidden = nn.relu(normalizedConvolution(p, prefix, 1, x.ref, stride));
      const shortcut = stride > 1 ? normalizedConvolution(p, prefix, 3, x, stride) : x;
      x = nn.relu(normalizedConvolution(p, prefix, 2, hidden, 1).add(shortcut));
    }
    return linear(p, "fc", x.mean([2, 3]));
  },

  gpt(p, ids, { batch, context, width, heads, layers, vocabulary }) {
    const embedded = np.dot(nn.oneHot(ids, vocabulary), p["tokens.weight"]);
    let x = embedded.add(p["positions.weight"]).reshape([-1, width]);
    for (const name of range(layers).map((i) => `blocks.${i}`)) {
      const [q, k, v] = np
        .split(linear(p, `${name}.qkv`, norm(p, `${name}.ln1`, x.ref)), 3, 1)
        .map((part) => part.reshape([batch, context, heads, -1]));
      const attended = nn.dotProductAttention(q, k, v, { isCausal: true }).reshape([-1, width]);
      x = feedForward(p, name, x.add(linear(p, `${name}.out`, attended)));
    }
    return linear(p, "head", norm(p, "ln", x));
  },
};

// An optimizer maps a parameter, its gradient and its two moments to their next values.
const adam = (rate, decay) => (value, gradient, first, second, count) => {
  first = first.mul(0.9).add(gradient.ref.mul(0.1));
  second = second.mul(0.999).add(np.square(gradient).mul(0.001));
  const unbiased = (moment, beta) => moment.ref.div(np.subtract(1, np.power(beta, count.ref)));
  const change = unbiased(first, 0.9).div(np.sqrt(unbiased(second, 0.999)).add(1e-8));
  return [value.mul(1 - rate * decay).sub(change.mul(rate)), first, second];
};
const OPTIMIZERS = {
  mlp: (value, gradient, first, second) => [value.sub(gradient.mul(0.5)), first, second],
  cnn: adam(3e-4, 0),
  resnet(value, gradient, first, second) {
    const velocity = first.mul(0.9).add(gradient);
    return [value.sub(velocity.ref.mul(0.01)), velocity, second];
  },
  gpt: adam(1e-4, 0.01),
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

export async function train(size) {
  const { kind, vocabulary = 10 } = size;
  const batch = batchOf(size);
  const data = [np.array(batch.x, { shape: batch.shape }), np.array(batch.y)];
  const zeros = (like) => np.array(new Float32Array(like.size), { shape: like.shape });
  let state = mapValues(load(kind, size), (value) => [value, zeros(value), zeros(value)]);
  await jax.blockUntilReady(state);

  function lossOf(parameters, x, y) {
    const logProbabilities = nn.logSoftmax(MODELS[kind](parameters, x, size), -1);
    return logProbabilities.mul(nn.oneHot(y, vocabulary)).sum(1).mean().neg();
  }
  const update = jit((state, count, x, y) => {
    const parameters = mapValues(state, ([value]) => value.ref);
    const [loss, gradients] = jax.valueAndGrad(lossOf)(parameters, x, y);
    const next = mapValues(state, ([value, ...moments], name) =>
      OPTIMIZERS[kind](value, gradients[name], ...moments, count),
    );
    count.dispose();
    return [loss, next];
  });

  let count = 0;
  async function step() {
    const [loss, next] = update(state, np.array(new Float32Array([++count])), ...tree.ref(data));
    state = next;
    const [value] = await loss.data();
    return value;
  }
  return { step, result: lossCheck(step), release: () => tree.dispose([state, data]) };
}

/** The cache has a fixed length and a mask, so that one compiled function serves every token. */
export async function decode(size) {
  const { tokens, width, heads, layers } = size;
  const parameters = await jax.blockUntilReady(load("decoder", size));

  const next = jit((p, token, position, past) => {
    const isNewest = np.arange(tokens).equal(position.ref).reshape([1, tokens, 1, 1]);
    const mask = np.arange(tokens).lessEqual(position.ref).reshape([1, 1, 1, tokens]);
    let x = p["tokens.weight"].ref.slice(token).add(p["positions.weight"].slice(position));
    const cache = past.map((pair, layer) => {
      const name = `blocks.${layer}`;
      const [q, ...fresh] = np
        .split(linear(p, `${name}.qkv`, norm(p, `${name}.ln1`, x.ref)), 3, 1)
        .map((part) => part.reshape([1, 1, heads, -1]));
      const [k, v] = fresh.map((part, i) => np.where(isNewest.ref, part, pair[i]));
      const attended = nn.dotProductAttention(q, k.ref, v.ref, { mask: mask.ref });
      x = feedForward(p, name, x.add(linear(p, `${name}.out`, attended.reshape([1, width]))));
      return [k, v];
    });
    tree.dispose([isNewest, mask]);
    const logits = np.dot(norm(p, "ln", x), p["tokens.weight"].transpose());
    return { cache, choice: np.argmax(logits.ref, 1), logits };
  });

  const index = (value) => np.array(new Int32Array([value]));
  const empty = () => np.zeros([1, tokens, heads, width / heads]);
  async function step() {
    let [token, state] = [1, { cache: range(layers).map(() => [empty(), empty()]) }];
    for (const position of range(tokens)) {
      state.logits?.dispose();
      state = next(tree.ref(parameters), index(token), index(position), state.cache);
      [token] = await state.choice.data();
    }
    tree.dispose(state.cache);
    return state.logits;
  }
  return { step, result: resultOf, discard: tree.dispose, release: () => tree.dispose(parameters) };
}
