// Compiles every .py file under a folder with Pyodide's own Python.
// The bytecode is checked against the source's hash, so an edited file is never shadowed.
import { loadPyodide } from "pyodide";

const pyodide = await loadPyodide();
pyodide.mountNodeFS("/source", process.argv[2]);
pyodide.pyimport("compileall").compile_dir.callKwargs("/source", {
  quiet: 1,
  ddir: pyodide.pyimport("site").getsitepackages().get(0),
  invalidation_mode: pyodide.pyimport("py_compile").PycInvalidationMode.CHECKED_HASH,
});
