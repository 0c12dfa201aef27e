// Starts Pyodide on the kernel's library, saves its memory, then compiles the rest of the library.
// packaging/kernel_image.py runs it, and src/kernel/runtime.ts restores what it saves.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { loadPyodide } from "pyodide";

const [indexURL, library, emptyArchive, script, output] = process.argv.slice(2);
const mountPoint = "/lib/python3.14";

// Python asks once, as it starts, whether JavaScript can switch stacks. Node 20 cannot, and were
// that answer kept, `asyncio.run` would fail in every browser.
async function claimingStackSwitching() {
  const source = readFileSync(new URL(import.meta.resolve("pyodide/pyodide.asm.mjs")), "utf8");
  const patched = source.replace(":()=>jspiSupported}", ":()=>true}");
  if (patched === source) throw new Error("Pyodide's test for stack switching has changed");
  writeFileSync(`${output}.mjs`, patched);
  return (await import(pathToFileURL(`${output}.mjs`))).default;
}

const pyodide = await loadPyodide({
  indexURL,
  _makeSnapshot: true,
  _sysExecutable: "/bin/python",
  env: { PYTHONPATH: mountPoint },
  stdLibURL: emptyArchive,
  createPyodideModule: await claimingStackSwitching(),
  async fsInit(FS, { sitePackages }) {
    FS.rmdir(sitePackages);
    FS.mount(FS.filesystems.NODEFS, { root: library }, mountPoint);
    FS.mkdirTree(`${mountPoint}/lib-dynload`);
  },
});

const functions = pyodide._module.wasmTable.length;
const globals = pyodide.runPython("{}");
pyodide.runPython(readFileSync(script, "utf8"), { globals });
if (pyodide._module.wasmTable.length !== functions) {
  throw new Error("an import added WebAssembly functions, which a snapshot cannot hold");
}
// Pyodide lists the installed packages at every start, and expects a snapshot to have none.
for (const name of Object.keys(pyodide.loadedPackages)) delete pyodide.loadedPackages[name];
writeFileSync(output, pyodide.makeMemorySnapshot());
globals.get("compile_the_rest")(mountPoint);
