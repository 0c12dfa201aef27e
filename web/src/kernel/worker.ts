// The kernel worker: it boots Pyodide and hands requests to tablab/_kernel, one at a time.
import type { PyBuffer } from "pyodide/ffi";
import { Signals } from "../shared/mailbox";
import type { KernelLinks, KernelOptions, ToKernel } from "../shared/messages";
import { mountWorkspace } from "../workspace/mount";
import { mountArchive } from "./archive";
import { createGpuBridge } from "./gpu-bridge";
import { createHostBridge } from "./host-bridge";
import { withBytes } from "./python-bytes";
import { type Runtime, startRuntime } from "./runtime";
import { createSimd } from "./simd";

interface PythonKernel {
  handle(json: string): Promise<void>;
  cancel(): void;
  prepare(): boolean;
}

const IDLE_MS = 50;

function serve(links: KernelLinks, options: KernelOptions): (message: ToKernel) => void {
  const signals = new Signals(links.gpu.signals);
  let pyodide: Runtime;
  let kernel: PythonKernel | undefined;
  const heap = () => pyodide._module.HEAPU32;
  const host = createHostBridge(links, signals, () => heap().byteLength);
  const die = (error: unknown) => host.tellPage({ kind: "fatal", reason: String(error) });
  let queue = Promise.resolve();
  let waiting = 0;
  let idleTimer: ReturnType<typeof setTimeout> | undefined;

  function enqueue(step: () => unknown): void {
    waiting++;
    clearTimeout(idleTimer);
    queue = queue
      .then(step)
      .catch(die)
      .then(() => {
        if (--waiting === 0) prepareWhenIdle();
      });
  }

  function prepareWhenIdle(): void {
    idleTimer = setTimeout(() => kernel?.prepare() && prepareWhenIdle(), IDLE_MS);
  }

  async function boot(): Promise<void> {
    pyodide = await startRuntime();
    pyodide._module.API.on_fatal = die;
    const gpu = createGpuBridge(links.gpu, signals, heap);
    mountWorkspace(pyodide, host);
    pyodide.registerJsModule("_tablab_archives", {
      mount: (archive: PyBuffer, root: string) =>
        withBytes(archive, (bytes) => mountArchive(pyodide.FS, bytes.slice().buffer, root)),
    });
    pyodide.registerJsModule("_tablab_simd", createSimd(pyodide._module));
    kernel = pyodide.pyimport("tablab._kernel").start(JSON.stringify(options), host, gpu);
    pyodide.setStdout(host.descriptor(false));
    pyodide.setStderr(host.descriptor(true));
    pyodide.setInterruptBuffer(signals.words);
    host.tellPage({ kind: "ready" });
  }

  enqueue(boot);
  return (data) => {
    if (data.kind === "request") {
      enqueue(() => {
        host.serve(data.message.msg_id);
        return kernel?.handle(JSON.stringify(data.message));
      });
    } else {
      kernel?.cancel();
      // A Stop that finds nothing running must not hit the next request.
      enqueue(() => signals.clearStop());
    }
  };
}

// Unsaved edits and a site's files are kept there. Cell code can start no worker to get it back.
Reflect.deleteProperty(Object.getPrototypeOf(Object.getPrototypeOf(self)), "indexedDB");

self.onmessage = ({ data }: MessageEvent<ToKernel>) => {
  if (data.kind !== "start") return;
  const receive = serve(data.links, data.options);
  self.onmessage = (event: MessageEvent<ToKernel>) => receive(event.data);
};
