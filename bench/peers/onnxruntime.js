// ONNX Runtime Web on WebGPU. Operands, weights and the key-value cache stay in GPU buffers.
import { digest, operands, parameter, range } from "./kit.js";
import { isTable, parameterShapes } from "./shapes.js";
import * as ort from "./vendor/ort.webgpu.bundle.min.mjs";

ort.env.webgpu.powerPreference = "high-performance";

export const version = ort.env.versions.web;

const typed = (values, dtype) => (dtype === "float16" ? new Float16Array(values) : values);
async function resultOf(tensor) {
  const isHalf = tensor.type === "float16";
  const data = await tensor.getData(true);
  return digest(isHalf ? new Float16Array(data.buffer, data.byteOffset, data.length) : data);
}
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
  for (const [index, { values: wide, shape }] of operands(size).entries()) {
    const values = typed(wide, size.dtype);
    const buffer = device.createBuffer({ size: Math.ceil(values.byteLength / 16) * 16, usage });
    device.queue.writeBuffer(buffer, 0, values.buffer);
    buffers.push(buffer);
    const form = { dims: shape, dataType: size.dtype ?? "float32" };
    feeds[session.inputNames[index]] = ort.Tensor.fromGpuBuffer(buffer, form);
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

const file = (path, values, dtype) => ({ path, data: new Uint8Array(typed(values, dtype).buffer) });

/** The model names each weight as an external file, and here those are made. */
function decoderFiles(size) {
  return Object.entries(parameterShapes.decoder(size)).flatMap(([name, shape]) => {
    const values = parameter(name, shape);
    if (name === "tokens.weight") return [file(name, values), file("head", transposed(values, shape))];
    return [file(name, shape.length === 2 && !isTable(name) ? transposed(values, shape) : values)];
  });
}

function llamaFiles(size) {
  const { tokens, dtype } = size;
  const pairs = size.width / size.heads / 2;
  const angle = (at) => Math.floor(at / pairs) * 1e4 ** -((at % pairs) / pairs);
  const table = (f) => Float32Array.from(range(tokens * pairs), (at) => f(angle(at)));
  const weights = Object.entries(parameterShapes.llama(size)).flatMap(([name, shape]) => {
    const values = parameter(`${name}.weight`, shape);
    const turned = shape.length === 2 ? transposed(values, shape) : values;
    return Object.entries(name === "tokens" ? { tokens: values, head: turned } : { [name]: turned });
  });
  const files = [...weights, ["cosines", table(Math.cos)], ["sines", table(Math.sin)]];
  return files.map(([name, values]) => file(name, values, dtype));
}

const integer = (value, dims) => new ort.Tensor("int32", [value], dims);

export const decode = (size) =>
  generate(size, decoderFiles(size), size.heads, (position, choice) => ({
    token: integer(choice, [1, 1]),
    position: integer(position, [1, 1]),
  }));

export const llama = (size) =>
  generate(size, llamaFiles(size), size.shared_heads, (position) => ({
    token: integer(position + 1, [1, 1]),
    position: integer(position, [1]),
    length: integer(position + 1, []),
  }));

async function generate(size, externalData, cachedHeads, inputsAt) {
  const { tokens, width, heads, layers, dtype = "float32" } = size;
  const cached = range(layers).flatMap((layer) => [`key${layer}`, `value${layer}`]);
  const onGpu = ["logits", ...cached.map((name) => `present_${name}`)];
  const session = await open(size.model, {
    externalData,
    preferredOutputLocation: Object.fromEntries(onGpu.map((name) => [name, "gpu-buffer"])),
  });
  const empty = () => new ort.Tensor(dtype, typed(new Float32Array(), dtype), [1, cachedHeads, 0, width / heads]);

  async function step() {
    let [token, logits] = [1, null];
    let cache = Object.fromEntries(cached.map((name) => [name, empty()]));
    for (const position of range(tokens)) {
      const outputs = await session.run({ ...inputsAt(position, token), ...cache });
      discard([...Object.values(cache), ...(logits ? [logits] : [])]);
      cache = Object.fromEntries(cached.map((name) => [name, outputs[`present_${name}`]]));
      [token, logits] = [Number(outputs.choice.data[0]), outputs.logits];
    }
    discard(Object.values(cache));
    return logits;
  }
  return { step, result: resultOf, discard, release: () => session.release() };
}
