// The SIMD matmul, working in Python's own memory. tablab/devices/_simd.py calls it.
import bytes from "./matmul.wat";

export function createSimd(memory: WebAssembly.Memory) {
  const module = new WebAssembly.Module(bytes);
  return { matmul: new WebAssembly.Instance(module, { python: { memory } }).exports.matmul };
}
