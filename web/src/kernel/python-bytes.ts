import type { PyBuffer } from "pyodide/ffi";

/** A view of a Python buffer is good only until the heap next grows, so it is never kept. */
export function withBytes<T>(source: PyBuffer, use: (bytes: Uint8Array) => T): T {
  const view = source.getBuffer("u8");
  try {
    return use(view.data as Uint8Array);
  } finally {
    view.release();
  }
}
