// The GPU worker: it takes the kernel's requests in order, and answers through shared memory.
import { Mailbox, Signals } from "../shared/mailbox";
import type { GpuLink, GpuReport, ToGpu } from "../shared/messages";
import { releaseStaged } from "../shared/staging";
import { openDevice } from "./adapter";
import { Executor } from "./executor";

let executor: Executor | null = null;

async function handle(request: ToGpu, mailbox: Mailbox): Promise<void> {
  if (request.kind === "submit") {
    await executor?.run(request.batch, request.words, request.blobs);
    releaseStaged(request.blobs);
  } else if (request.kind === "open") {
    executor?.device.destroy();
    const opened = await openDevice(request.powerPreference, request.portable).catch(() => null);
    executor = opened && new Executor(opened.device);
    mailbox.post(request.ticket, JSON.stringify(opened?.description ?? null));
  } else {
    // The kernel is blocked on this reply, so it must get one whatever happens.
    const report = await (executor?.finish(request.ranges, mailbox.window) ?? Promise.reject("none"))
      .catch((error): GpuReport => ({ failures: [], compilations: [], lost: String(error) }));
    const hasNews = report.failures.length || report.compilations.length || report.lost !== null;
    mailbox.post(request.ticket, hasNews ? JSON.stringify(report) : "");
  }
}

self.onmessage = ({ data: link }: MessageEvent<GpuLink>) => {
  const mailbox = new Mailbox(new Signals(link.signals), link.mailbox);
  let queue = Promise.resolve();
  link.port.onmessage = ({ data }: MessageEvent<ToGpu>) => {
    queue = queue.then(() => handle(data, mailbox));
  };
};
