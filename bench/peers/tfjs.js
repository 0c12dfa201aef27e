// TF.js on its WebGPU back end: channels last, fused ops, `tidy` and asynchronous reads.
import { digest, lossCheck, operands, parameter, range } from "./kit.js";
import { batchOf, isTable, parameterShapes, RESNET_FACTORS } from "./shapes.js";

for (const file of ["tf.es2017.min.js", "tf-backend-webgpu.es2017.min.js"]) {
  await new Promise((onload, onerror) => {
    const properties = { src: `vendor/${file}`, onload, onerror };
    document.head.append(Object.assign(document.createElement("script"), properties));
  });
}
const { tf } = globalThis;
tf.enableProdMode();
if (!(await tf.setBackend("webgpu"))) throw new Error("TF.js could not start its WebGPU back end");

export const version = tf.version.tfjs;

const resultOf = async (tensor) => digest(await tensor.data());

/** Frees a row's tensors, and the buffers that the back end would keep for reuse. */
async function release(...tensors) {
  tf.dispose(tensors);
  tf.disposeVariables();
  const { freeBuffers } = tf.backend().bufferManager;
  for (const buffers of freeBuffers.values()) for (const buffer of buffers.splice(0)) buffer.destroy();
}

function layerNorm(x, weight, bias) {
  const { mean, variance } = tf.moments(x, -1, true);
  return x.sub(mean).mul(variance.add(1e-5).rsqrt()).mul(weight).add(bias);
}

const OPERATIONS = {
  matmul: (a, b) => tf.matMul(a, b),
  matmul_left_transposed: (a, b) => tf.matMul(a, b, true, false),
  matmul_right_transposed: (a, b) => tf.matMul(a, b, false, true),
  elementwise: (x) => x.mul(0.5).add(0.25).tanh().mul(x).add(x.sub(1).relu().mul(2)),
  sum: (x) => x.sum(),
  row_sums: (x) => x.sum(1),
  column_sums: (x) => x.sum(0),
  softmax: (x) => tf.softmax(x),
  layer_norm: layerNorm,
};

export async function operate(size) {
  const inputs = operands(size).map(({ values, shape }) => tf.tensor(values, shape));
  for (const input of inputs) tf.backend().uploadToGPU(input.dataId);
  return {
    step: () => tf.tidy(() => OPERATIONS[size.kind](...inputs)),
    async wait(outputs) {
      const first = tf.tidy(() => outputs.at(-1).flatten().slice(0, 1));
      await first.data();
      first.dispose();
    },
    result: (output) => resultOf(output).finally(() => output.dispose()),
    discard: tf.dispose,
    release: () => release(inputs),
  };
}

/** Seeded parameters, moved once from PyTorch's layouts to those that TF.js prefers. */
function load(kind, size) {
  const relaid = (name, shape) => {
    const value = tf.tensor(parameter(name, shape), shape);
    if (shape.length === 4) return value.transpose([2, 3, 1, 0]);
    if (kind === "cnn" && name === "fc1.weight") {
      return value.reshape([128, -1, 144]).transpose([2, 1, 0]).reshape([-1, 128]);
    }
    return shape.length === 2 && !isTable(name) ? value.transpose() : value;
  };
  const entries = Object.entries(parameterShapes[kind](size));
  return Object.fromEntries(
    entries.map(([name, shape]) => [name, tf.tidy(() => tf.variable(relaid(name, shape)))]),
  );
}

const linear = (p, name, a, activation = "linear") =>
  tf.fused.matMul({ a, b: p[`${name}.weight`], bias: p[`${name}.bias`], activation });
const norm = (p, name, x) => layerNorm(x, p[`${name}.weight`], p[`${name}.bias`]);

function gelu(x) {
  const inner = x.square().mul(0.044715).add(1).mul(x).mul(Math.sqrt(2 / Math.PI));
  return inner.tanh().add(1).mul(x).mul(0.5);
}

function feedForward(p, name, x) {
  const hidden = gelu(linear(p, `${name}.up`, norm(p, `${name}.ln2`, x)));
  return x.add(linear(p, `${name}.down`, hidden));
}

function normalizedConvolution(p, prefix, index, x, stride) {
  const filter = p[`${prefix}conv${index}.weight`];
  const y = tf.conv2d(x, filter, stride, filter.shape[0] === 1 ? "valid" : 1);
  const { mean, variance } = tf.moments(y, [0, 1, 2]);
  const name = `${prefix}bn${index}`;
  return tf.batchNorm(y, mean, variance, p[`${name}.bias`], p[`${name}.weight`], 1e-5);
}

const MODELS = {
  mlp: (p, x) => linear(p, "fc3", linear(p, "fc2", linear(p, "fc1", x, "relu"), "relu")),

  cnn(p, x) {
    for (const name of ["conv1", "conv2"]) {
      const [filter, bias] = [p[`${name}.weight`], p[`${name}.bias`]];
      x = tf.fused.conv2d({ x, filter, bias, strides: 1, pad: "valid", activation: "relu" });
    }
    const features = tf.maxPool(x, 2, 2, "valid").reshape([x.shape[0], -1]);
    return linear(p, "fc2", linear(p, "fc1", features, "relu"));
  },

  resnet(p, x) {
    x = normalizedConvolution(p, "", 1, x, 1).relu();
    for (const i of range(8)) {
      const [prefix, stride] = [`blocks.${i}.`, RESNET_FACTORS[i + 1] / RESNET_FACTORS[i]];
      const hidden = normalizedConvolution(p, prefix, 1, x, stride).relu();
      const shortcut = stride > 1 ? normalizedConvolution(p, prefix, 3, x, stride) : x;
      x = normalizedConvolution(p, prefix, 2, hidden, 1).add(shortcut).relu();
    }
    return linear(p, "fc", x.mean([1, 2]));
  },

  gpt(p, ids, { batch, context, width, heads, layers, vocabulary }, mask) {
    // The gradient of `gather` loops over the ids on the host; a one-hot product stays on the GPU.
    const embedded = tf.oneHot(ids.flatten(), vocabulary).toFloat().matMul(p["tokens.weight"]);
    let x = embedded.reshape([batch, context, width]).add(p["positions.weight"]).reshape([-1, width]);
    for (const name of range(layers).map((i) => `blocks.${i}`)) {
      const [q, k, v] = tf
        .split(linear(p, `${name}.qkv`, norm(p, `${name}.ln1`, x)), 3, 1)
        .map((part) => part.reshape([batch, context, heads, -1]).transpose([0, 2, 1, 3]));
      const scores = tf.matMul(q, k, false, true).mul((width / heads) ** -0.5).add(mask);
      const attended = tf.softmax(scores).matMul(v).transpose([0, 2, 1, 3]).reshape([-1, width]);
      x = feedForward(p, name, x.add(linear(p, `${name}.out`, attended)));
    }
    return linear(p, "head", norm(p, "ln", x));
  },
};

const OPTIMIZERS = {
  mlp: () => tf.train.sgd(0.5),
  cnn: () => tf.train.adam(3e-4, 0.9, 0.999, 1e-8),
  resnet: () => tf.train.momentum(0.01, 0.9),
  // TF.js has no AdamW, so it is spared the weight decay.
  gpt: () => tf.train.adam(1e-4, 0.9, 0.999, 1e-8),
};

export async function train(size) {
  const { kind, context = 1, vocabulary = 10 } = size;
  const parameters = load(kind, size);
  const optimizer = OPTIMIZERS[kind]();
  const batch = batchOf(size);
  const [x, y, mask] = tf.tidy(() => {
    const inputs = tf.tensor(batch.x, batch.shape);
    const future = range(context).map((row) => range(context).map((at) => (at > row ? -1e9 : 0)));
    return [
      inputs.rank === 4 ? inputs.transpose([0, 2, 3, 1]) : inputs,
      tf.oneHot(tf.tensor(batch.y), vocabulary).toFloat(),
      tf.tensor(future),
    ];
  });
  async function step() {
    const lossOf = () => tf.losses.softmaxCrossEntropy(y, MODELS[kind](parameters, x, size, mask));
    const loss = optimizer.minimize(lossOf, true, Object.values(parameters));
    const [value] = await loss.data();
    loss.dispose();
    return value;
  }
  return { step, result: lossCheck(step), release: () => release(x, y, mask) };
}

export async function decode(size) {
  const { tokens, width, heads, layers } = size;
  const p = load("decoder", size);
  const row = (name, index) => tf.gather(p[name], tf.tensor1d([index], "int32"));

  function next(token, position, past) {
    let x = row("tokens.weight", token).add(row("positions.weight", position));
    const cache = range(layers).map((layer) => {
      const name = `blocks.${layer}`;
      const [q, ...fresh] = tf
        .split(linear(p, `${name}.qkv`, norm(p, `${name}.ln1`, x)), 3, 1)
        .map((part) => part.reshape([heads, 1, -1]));
      const [k, v] = past ? fresh.map((part, i) => past[layer][i].concat(part, 1)) : fresh;
      const weights = tf.softmax(tf.matMul(q, k, false, true).mul((width / heads) ** -0.5));
      const attended = weights.matMul(v).reshape([1, width]);
      x = feedForward(p, name, x.add(linear(p, `${name}.out`, attended)));
      return [k, v];
    });
    const logits = tf.matMul(norm(p, "ln", x), p["tokens.weight"], false, true);
    return { cache, logits, choice: logits.argMax(1) };
  }

  async function step() {
    let [token, state] = [1, {}];
    for (const position of range(tokens)) {
      const earlier = state;
      state = tf.tidy(() => next(token, position, earlier.cache));
      tf.dispose(earlier);
      [token] = await state.choice.data();
    }
    tf.dispose([state.cache, state.choice]);
    return state.logits;
  }
  return { step, result: resultOf, discard: tf.dispose, release };
}
