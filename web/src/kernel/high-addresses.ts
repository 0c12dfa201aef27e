// WebAssembly hands JavaScript an address past 2 GiB as a negative number. Four of Pyodide's
// helpers index memory with it unconverted, and so copy the wrong bytes once the heap is that large.

type Helper = (...values: unknown[]) => unknown;

/** Each imported helper, with the position of its address. */
const IMPORTS = { _python2js_ascii: 0, JsvBuffer_assignToPtr: 1, JsvBuffer_assignFromPtr: 1 };

function mend(owner: object, name: string, position: number): void {
  const helper: Helper | undefined = Reflect.get(owner, name);
  if (!helper) throw new Error(`Pyodide has no ${name}`);
  const mended: Helper = (...values) => {
    values[position] = (values[position] as number) >>> 0;
    return helper(...values);
  };
  Reflect.set(owner, name, Object.assign(mended, helper));
}

export function mendImports(imports: object): void {
  for (const [name, position] of Object.entries(IMPORTS)) mend(imports, name, position);
}

export function mendModule(module: object): void {
  mend(module, "python2js_buffer_1d_contiguous", 0);
}
