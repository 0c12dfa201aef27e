// Starts Pyodide on the kernel's library, saves its memory, then compiles the rest of the library.
// packaging/kernel_image.py runs it, and src/kernel/runtime.ts restores what it saves.
import { readFileSync, writeFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

const [library, emptyArchive, script, output] = process.argv.slice(2);
const mountPoint = "/lib/python3.14";

const pyodide = await loadPyodide({
  _makeSnapshot: true,
  _sysExecutable: "/bin/python",
  env: { PYTHONPATH: mountPoint },
  stdLibURL: emptyArchive,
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
writeFileSync(output, pyodide.makeMemorySnapshot());
globals.get("compile_the_rest")(mountPoint);
