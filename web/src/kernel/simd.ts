// The SIMD matmul, working in Python's own memory. tablab/devices/_simd.py calls it.
import fused from "./matmul.wat";
import portable from "./matmul.wat?portable";

export function createSimd(memory: WebAssembly.Memory) {
  const load = (bytes: Uint8Array<ArrayBuffer>) =>
    new WebAssembly.Instance(new WebAssembly.Module(bytes), { python: { memory } }).exports.matmul;
  const portable_matmul = load(portable);
  return { portable_matmul, matmul: WebAssembly.validate(fused) ? load(fused) : portable_matmul };
}
