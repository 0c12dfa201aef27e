// The kernel's line to the page: messages out, blocking calls, sleep and Stop.
// tablab/_kernel/host.py calls it.
import type { PyBuffer } from "pyodide/ffi";
import { Mailbox, type Signals } from "../shared/mailbox";
import type { FromKernel } from "../shared/messages";
import { withBytes } from "./python-bytes";

export function tellPage(message: FromKernel, transfer: Transferable[] = []): void {
  self.postMessage(message, { transfer });
}

export function createHostBridge(memory: SharedArrayBuffer, signals: Signals) {
  const mailbox = new Mailbox(signals, memory);
  let ticket = 0;

  return {
    publish: (json: string) => tellPage({ kind: "message", json }),
    /** False means that Stop ended the sleep. */
    sleep: (milliseconds: number) => signals.wait(() => false, milliseconds),
    stopRequested: () => signals.stopRequested,
    repeatStop: () => signals.requestStop(),
    clearStop: () => signals.clearStop(),

    /** The reply as JSON, or undefined when Stop ended the wait. */
    call(method: string, json: string, payload?: PyBuffer): string | undefined {
      const data = payload && withBytes(payload, (bytes) => bytes.slice());
      tellPage({ kind: "call", ticket: ++ticket, method, json, data }, data ? [data.buffer] : []);
      return mailbox.receive(ticket);
    },

    /** Fills `target` with the last reply's bytes, a window at a time. False means Stop. */
    copyReply: (target: PyBuffer) =>
      withBytes(target, (bytes) => {
        for (let position = 0; ; ) {
          bytes.set(mailbox.window.subarray(0, mailbox.dataBytes), position);
          position += mailbox.dataBytes;
          if (position >= bytes.length) return true;
          tellPage({ kind: "more", ticket: ++ticket });
          if (mailbox.receive(ticket) === undefined) return false;
        }
      }),
  };
}
