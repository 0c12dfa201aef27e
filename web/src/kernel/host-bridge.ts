// The kernel's line to the page: messages out, blocking calls, sleep and Stop.
// tablab/_kernel/host.py calls it.
import type { PyBuffer } from "pyodide/ffi";
import { Mailbox, type Signals } from "../shared/mailbox";
import type { FromKernel } from "../shared/messages";
import { withBytes } from "./python-bytes";

export function tellPage(message: FromKernel, transfer: Transferable[] = []): void {
  self.postMessage(message, { transfer });
}

/** A blocking call to the page's `Host`, for code in the worker. Undefined means Stop. */
export type BlockingCall = (
  method: string,
  args: object,
  data?: Uint8Array,
  patience?: number,
) => { value?: unknown; data: Uint8Array; error?: string; kind?: string } | undefined;

export function createHostBridge(memory: SharedArrayBuffer, signals: Signals) {
  const mailbox = new Mailbox(signals, memory);
  let ticket = 0;

  function ask(method: string, json: string, data?: Uint8Array<ArrayBuffer>, patience = 0) {
    tellPage({ kind: "call", ticket: ++ticket, method, json, data }, data ? [data.buffer] : []);
    const reply = mailbox.receive(ticket, patience);
    if (reply === undefined) tellPage({ kind: "abandon" });
    return reply;
  }

  /** Fills `bytes` with the last reply's, a window at a time. False means Stop. */
  function fill(bytes: Uint8Array): boolean {
    for (let position = 0; ; ) {
      bytes.set(mailbox.window.subarray(0, mailbox.dataBytes), position);
      position += mailbox.dataBytes;
      if (position >= bytes.length) return true;
      tellPage({ kind: "more", ticket: ++ticket });
      if (mailbox.receive(ticket) === undefined) return false;
    }
  }

  const blockingCall: BlockingCall = (method, args, payload, patience) => {
    const text = ask(method, JSON.stringify(args), payload?.slice(), patience);
    if (text === undefined) return undefined;
    const reply = JSON.parse(text);
    const data = new Uint8Array(reply.size ?? 0);
    return data.length === 0 || fill(data) ? { ...reply, data } : undefined;
  };

  return {
    blockingCall,
    publish: (json: string) => tellPage({ kind: "message", json }),
    /** False means that Stop ended the sleep. */
    sleep: (milliseconds: number) => signals.wait(() => false, milliseconds),
    stopRequested: () => signals.stopRequested,
    repeatStop: () => signals.requestStop(),
    clearStop: () => signals.clearStop(),
    /** The reply as JSON, or undefined when Stop ended the wait. */
    call: (method: string, json: string, payload?: PyBuffer) =>
      ask(method, json, payload && withBytes(payload, (bytes) => bytes.slice())),
    copyReply: (target: PyBuffer) => withBytes(target, fill),
  };
}
