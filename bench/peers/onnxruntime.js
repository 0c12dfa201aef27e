// ONNX Runtime Web on WebGPU. Operands, weights and the key-value cache stay in GPU buffers.
import { count, digest, operands, parameter, range } from "./kit.js";
import { isTable, parameterShapes } from "./shapes.js";
import * as ort from "./vendor/ort.webgpu.bundle.min.mjs";

ort.env.webgpu.powerPreference = "high-performance";

export const version = ort.env.versions.web;

const resultOf = async (tensor) => digest(await tensor.getData(true));
const discard = (tensors) => {
  for (const tensor of tensors) tensor.dispose();
};

const open = (model, options) =>
  ort.InferenceSession.create(new Uint8Array(model), { executionProviders: ["webgpu"], ...options });

export async function operate(size) {
  const session = await open(size.model, { preferredOutputLocation: "gpu-buffer" });
  const device = await ort.env.webgpu.device;
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffers = [];
  const feeds = {};
  for (const [index, { values, shape }] of operands(size).entries()) {
    const buffer = device.createBuffer({ size: Math.ceil(values.byteLength / 16) * 16, usage });
    device.queue.writeBuffer(buffer, 0, values);
    buffers.push(buffer);
    feeds[session.inputNames[index]] = ort.Tensor.fromGpuBuffer(buffer, { dims: shape });
  }
  await device.queue.onSubmittedWorkDone();
  return {
    step: async () => (await session.run(feeds)).output,
    wait: () => device.queue.onSubmittedWorkDone(),
    result: resultOf,
    discard,
    async release() {
      await session.release();
      for (const buffer of buffers) buffer.destroy();
    },
  };
}

function transposed(values, [rows, columns]) {
  const result = new Float32Array(values.length);
  for (let row = 0; row < rows; row++) {
    for (let at = 0; at < columns; at++) result[at * rows + row] = values[row * columns + at];
  }
  return result;
}

/** The model names each weight as an external file, and here those are made. */
function externalData(size) {
  const file = (path, values) => ({ path, data: new Uint8Array(values.buffer) });
  return Object.entries(parameterShapes.decoder(size)).flatMap(([name, shape]) => {
    const values = parameter(name, shape);
    if (name === "tokens.weight") return [file(name, values), file("head", transposed(values, shape))];
    return [file(name, shape.length === 2 && !isTable(name) ? transposed(values, shape) : values)];
  });
}

export async function decode(size) {
  const { tokens, width, heads, layers } = size;
  const cached = range(layers).flatMap((layer) => [`key${layer}`, `value${layer}`]);
  const onGpu = ["logits", ...cached.map((name) => `present_${name}`)];
  const session = await open(size.model, {
    externalData: externalData(size),
    preferredOutputLocation: Object.fromEntries(onGpu.map((name) => [name, "gpu-buffer"])),
  });
  const index = (value) => new ort.Tensor("int32", [value], [1, 1]);
  const emptyShape = [1, heads, 0, width / heads];
  const empty = () => new ort.Tensor("float32", new Float32Array(count(emptyShape)), emptyShape);

  async function step() {
    let [token, logits] = [1, null];
    let cache = Object.fromEntries(cached.map((name) => [name, empty()]));
    for (const position of range(tokens)) {
      const outputs = await session.run({ token: index(token), position: index(position), ...cache });
      discard([...Object.values(cache), ...(logits ? [logits] : [])]);
      cache = Object.fromEntries(cached.map((name) => [name, outputs[`present_${name}`]]));
      [token, logits] = [Number(outputs.choice.data[0]), outputs.logits];
    }
    discard(Object.values(cache));
    return logits;
  }
  return { step, result: resultOf, discard, release: () => session.release() };
}
