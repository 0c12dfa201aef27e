// pyborch in a plain Pyodide of our own version, running the Python programs' agent.
import { loadPyodide } from "./pyodide/pyodide.mjs";

const pyodide = await loadPyodide();
const site = pyodide.runPython("import site; site.getsitepackages()[0]");
async function unpack(archive, extractDir) {
  pyodide.unpackArchive(await (await fetch(archive)).arrayBuffer(), "zip", { extractDir });
}
// NumPy comes from our kernel's library.
await unpack("kernel/library.zip", "/tmp/library");
pyodide.runPython("import sys; sys.path.append('/tmp/library/site-packages')");
await unpack("vendor/pyborch.whl", site);
for (const [path, text] of Object.entries(await (await fetch("programs.json")).json())) {
  pyodide.FS.mkdirTree(`${site}/${path}`.replace(/\/[^/]*$/, ""));
  pyodide.FS.writeFile(`${site}/${path}`, text);
}
await pyodide.runPythonAsync("import borch_webgpu; from bench.programs import agent");

export const version = pyodide.runPython(
  "import importlib.metadata; importlib.metadata.version('pyborch')",
);

// Its reads suspend Python through JSPI, so Python must be entered asynchronously.
export async function answerInPython(request) {
  const { device } = globalThis.borch;
  if (request.command === "prepare") device().beginScope();
  pyodide.globals.set("request", JSON.stringify(request));
  const reply = await pyodide.runPythonAsync("agent.answer(request)");
  if (request.command === "release") device().endScope([]);
  return JSON.parse(reply);
}
