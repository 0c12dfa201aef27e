// The page behind `tablab run`: it relays messages between the server and a kernel.
import { Connection } from "../session/connection";
import type { Host } from "../session/host-calls";
import { promptCalls } from "../session/prompts";
import { api } from "../session/server";
import type { Message } from "../shared/messages";
import type { StoredOutput } from "../shared/protocol";
import { connectStorage } from "../storage";
import { Stills } from "../widgets/stills";

/** `serial` ties a message to the request of tablab/_cli/headless.py that caused it. */
type Relayed = Message & { serial?: number };

let outbox: Relayed[] = [];
let sending = false;
let answerInput: (text: string | undefined) => void = () => {};

async function report(message: Relayed): Promise<void> {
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

function onInput(prompt: string, password: boolean): Promise<string | undefined> {
  void report({ msg_type: "input_request", content: { prompt, password } });
  return new Promise((resolve) => {
    answerInput = resolve;
  });
}

async function relay(): Promise<void> {
  const { directory, ...options } = await (await api("runner/options")).json();
  const host: Host = {
    ...(await connectStorage()).kernelHost({ directory }),
    ...promptCalls(() => ({ onInput })),
    // The file is in the user's folder already, and this browser's downloads are thrown away.
    offer_file: async () => ({}),
  };
  const kernel = new Connection(host, options);
  const stills = new Stills();
  const pass = (message: Relayed) =>
    /^comm_(open|msg|close)$/.test(message.msg_type) ? stills.receive(message) : report(message);
  kernel.onMessage = pass;
  kernel.onDeath = reportDeath;
  const facts = { userAgent: navigator.userAgent, isolated: crossOriginIsolated };
  kernel.ready.then(
    () => report({ msg_type: "start_reply", content: facts }),
    () => {},
  );
  for (;;) {
    const requests: Relayed[] = await (await api("runner/requests")).json();
    for (const { msg_type, content, serial } of requests) {
      const forward = (message: Message) => pass({ ...message, serial });
      if (msg_type === "interrupt_request") kernel.interrupt();
      else if (msg_type === "input_reply") answerInput(content.value ?? undefined);
      else if (msg_type === "stills_request") {
        const outputs = content.views.map((view: StoredOutput) => stills.outputsFor(view));
        void forward({ msg_type: "stills_reply", content: { outputs } });
      } else kernel.request(msg_type, content, forward).then(forward, () => {});
    }
  }
}

relay().catch((error) => reportDeath(String(error)));
