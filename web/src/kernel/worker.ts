// The kernel worker: it boots Pyodide and hands requests to tablab/_kernel, one at a time.
import type { loadPyodide, PyodideAPI } from "pyodide";
import { Signals } from "../shared/mailbox";
import type { ToKernel } from "../shared/messages";
import { createGpuBridge } from "./gpu-bridge";
import { createHostBridge, tellPage } from "./host-bridge";
import { mountWorkspace } from "../workspace/mount";

interface PythonKernel {
  handle(json: string): Promise<void>;
  cancel(): void;
}

const asset = (path: string) => new URL(`../${path}`, import.meta.url).href;

async function download(path: string): Promise<ArrayBuffer> {
  const response = await fetch(asset(path));
  if (!response.ok) throw new Error(`could not load ${path}: status ${response.status}`);
  return response.arrayBuffer();
}

async function boot(start: Extract<ToKernel, { kind: "start" }>): Promise<PythonKernel> {
  const archives = Promise.all(["packages.zip", "tablab.zip"].map(download));
  const loader: { loadPyodide: typeof loadPyodide } = await import(asset("pyodide/pyodide.mjs"));
  const pyodide = await loader.loadPyodide({ env: start.options.environment });
  const internals = pyodide as PyodideAPI & {
    _module: { HEAPU32: Uint32Array };
    _api: { sitePackages: string; on_fatal: (error: unknown) => void };
  };
  internals._api.on_fatal = (error) => tellPage({ kind: "fatal", reason: String(error) });
  for (const archive of await archives) {
    pyodide.unpackArchive(archive, "zip", { extractDir: internals._api.sitePackages });
  }
  const signals = new Signals(start.gpu.signals);
  const host = createHostBridge(start.hostMailbox, signals);
  const gpu = createGpuBridge(start.gpu, signals, () => internals._module.HEAPU32);
  mountWorkspace(pyodide, host);
  const kernel = pyodide
    .pyimport("tablab._kernel")
    .start(host, start.options.device === "cpu" ? undefined : gpu);
  pyodide.setInterruptBuffer(signals.words);
  return kernel;
}

let kernel: PythonKernel | undefined;
let queue = Promise.resolve();

function enqueue(step: () => Promise<void> | undefined): void {
  queue = queue.then(step).catch((error) => tellPage({ kind: "fatal", reason: String(error) }));
}

self.onmessage = ({ data }: MessageEvent<ToKernel>) => {
  if (data.kind === "start") {
    enqueue(async () => {
      kernel = await boot(data);
      tellPage({ kind: "ready" });
    });
  } else if (data.kind === "request") {
    enqueue(() => kernel?.handle(JSON.stringify(data.message)));
  } else {
    kernel?.cancel();
  }
};
