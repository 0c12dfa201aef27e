// The yardstick for start-up: Pyodide alone, in a worker, from the same server.
const start = performance.now();
const { loadPyodide } = await import("/assets/pyodide/pyodide.mjs");
const pyodide = await loadPyodide();
const seconds = (performance.now() - start) / 1000;
postMessage({ seconds, value: pyodide.runPython("6 * 7") });
