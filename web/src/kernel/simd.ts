// Links the SIMD loops, which work in Python's own memory, for tablab/_engine/simd.
import type { PyBuffer } from "pyodide/ffi";
import elementwise from "./elementwise.wat";
import fusedSingle from "./matmul.wat";
import fusedDouble from "./matmul.wat?double";
import portableDouble from "./matmul.wat?double-portable";
import portableSingle from "./matmul.wat?portable";
import { withBytes } from "./python-bytes";
import type { Runtime } from "./runtime";

const PRODUCT_SCRATCH_BYTES = 272_640;
const FUNCTION_SCRATCH_BYTES = 4096;
const CACHE_LINE_BYTES = 64;

export function createSimd({ memory, wasmTable, _calloc }: Runtime["_module"]) {
  const load = (bytes: Uint8Array<ArrayBuffer>, python: object, formula = {}) =>
    new WebAssembly.Instance(new WebAssembly.Module(bytes), {
      python: { memory, table: wasmTable, ...python },
      formula,
    }).exports;

  /** Zeros at first, since the loops also work on what they have not put there, and drop it. */
  const scratch = (bytes: number) =>
    (_calloc(bytes + CACHE_LINE_BYTES, 1) + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES;

  const compile = (code: PyBuffer) => withBytes(code, (bytes) => load(bytes.slice(), {})).run;

  return {
    has_relaxed_simd: () => WebAssembly.validate(fusedSingle),

    /** The result is a pointer to the function, as C has them. */
    add_function(code: PyBuffer): number {
      const slot = wasmTable.grow(1);
      wasmTable.set(slot, compile(code));
      return slot;
    },

    replace_function(slot: number, code: PyBuffer, largest: number): void {
      const python = { scratch: scratch(FUNCTION_SCRATCH_BYTES), original: wasmTable.get(slot) };
      wasmTable.set(slot, load(elementwise, python, { run: compile(code), largest }).loop);
    },

    replace_product(slot: number, itemBytes: number, fuses: boolean): void {
      const [fused, portable] =
        itemBytes === 4 ? [fusedSingle, portableSingle] : [fusedDouble, portableDouble];
      const python = { scratch: scratch(PRODUCT_SCRATCH_BYTES), original: wasmTable.get(slot) };
      wasmTable.set(slot, load(fuses ? fused : portable, python).loop);
    },
  };
}
