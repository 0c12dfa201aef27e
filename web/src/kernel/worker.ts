// The kernel worker: it boots Pyodide and hands requests to tablab/_kernel, one at a time.
import { Signals } from "../shared/mailbox";
import type { KernelOptions, KernelLinks, ToKernel } from "../shared/messages";
import { createGpuBridge } from "./gpu-bridge";
import { createHostBridge } from "./host-bridge";
import { type Runtime, startRuntime } from "./runtime";

interface PythonKernel {
  handle(json: string): Promise<void>;
  cancel(): void;
  prepare(): boolean;
  write_bytes(descriptor: 1 | 2, bytes: Uint8Array): void;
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

  function forward(descriptor: 1 | 2) {
    return {
      write(bytes: Uint8Array): number {
        kernel?.write_bytes(descriptor, bytes);
        return bytes.length;
      },
    };
  }

  async function boot(): Promise<void> {
    pyodide = await startRuntime();
    pyodide._module.API.on_fatal = die;
    const gpu = createGpuBridge(links.gpu, signals, heap);
    kernel = pyodide.pyimport("tablab._kernel").start(JSON.stringify(options), host, gpu);
    pyodide.setStdout(forward(1));
    pyodide.setStderr(forward(2));
    pyodide.setInterruptBuffer(signals.words);
    host.tellPage({ kind: "ready" });
  }

  enqueue(boot);
  return (data) => {
    if (data.kind === "request") {
      enqueue(() => kernel?.handle(JSON.stringify(data.message)));
    } else {
      kernel?.cancel();
      // A Stop that finds nothing running must not hit the next request.
      enqueue(() => signals.clearStop());
    }
  };
}

self.onmessage = ({ data }: MessageEvent<ToKernel>) => {
  if (data.kind !== "start") return;
  const receive = serve(data.links, data.options);
  self.onmessage = (event: MessageEvent<ToKernel>) => receive(event.data);
};
