// The page behind `tablab run`: it relays messages between the server and a kernel.
import type { Host } from "../session/host-calls";
import { api } from "../session/server";
import { Connection } from "../session/connection";
import type { Message } from "../shared/messages";
import { connectStorage } from "../storage";

let outbox: Message[] = [];
let sending = false;

async function report(message: Message): Promise<void> {
  outbox.push(message);
  if (sending) return;
  sending = true;
  while (outbox.length) {
    const body = JSON.stringify(outbox);
    outbox = [];
    await api("runner/messages", { method: "POST", body });
  }
  sending = false;
}

const reportDeath = (reason: string) => report({ msg_type: "kernel_died", content: { reason } });

async function relay(): Promise<void> {
  const host: Host = (await connectStorage()).kernelHost({ directory: "" });
  const session = new Connection(host, await (await api("runner/options")).json());
  session.onMessage = report;
  session.onDeath = reportDeath;
  session.ready.then(() => report({ msg_type: "kernel_ready", content: {} }));
  for (;;) {
    const requests: Message[] = await (await api("runner/requests")).json();
    for (const { msg_type, content } of requests) {
      if (msg_type === "interrupt_request") session.interrupt();
      else session.request(msg_type, content, report).then(report, () => {});
    }
  }
}

relay().catch((error) => reportDeath(String(error)));
