// The kernel's line to the page: messages out, blocking calls, sleep and Stop.
// tablab/_kernel/host.py calls it.
import type { PyBuffer } from "pyodide/ffi";
import { Mailbox, type Signals } from "../shared/mailbox";
import type { FromKernel, KernelLinks, KernelNews } from "../shared/messages";
import { Outbox } from "../shared/outbox";
import { withBytes } from "./python-bytes";

/** A blocking call to the page's `Host`, for code in the worker. Undefined means Stop. */
export type BlockingCall = (
  method: string,
  args: object,
  data?: Uint8Array,
  patience?: number,
) => { value?: unknown; data: Uint8Array; error?: string; kind?: string } | undefined;

export function createHostBridge(links: KernelLinks, signals: Signals, heapBytes: () => number) {
  const mailbox = new Mailbox(signals, links.hostMailbox);
  const outbox = new Outbox(links.outbox);
  let ticket = 0;
  let waits = 0;
  let parent: string | undefined;
  let textParent: string | undefined;

  function tellPage(news: KernelNews, transfer: Transferable[] = []): void {
    self.postMessage({ ...news, printed: outbox.beforePosting() } satisfies FromKernel, {
      transfer,
    });
  }

  function write(isError: boolean, text: string): void {
    if (parent !== textParent) tellPage({ kind: "text", parent });
    textParent = parent;
    const outcome = outbox.append(isError, text);
    if (outcome === "first") self.postMessage({ kind: "collect" } satisfies FromKernel);
    if (outcome !== "full") return;
    tellPage({ kind: "text", parent, long: { name: isError ? "stderr" : "stdout", text } });
  }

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
    tellPage,
    write,
    heapBytes,
    serve(request?: string): void {
      parent = request;
    },
    /** Takes what C code and `os.write` print. Python cannot be called from inside them. */
    descriptor(isError: boolean) {
      const decoder = new TextDecoder();
      return {
        write(bytes: Uint8Array): number {
          write(isError, decoder.decode(bytes, { stream: true }));
          return bytes.length;
        },
      };
    },
    blockingCall,
    publish: (json: string) => tellPage({ kind: "message", json }),
    /** False means that Stop ended the sleep. */
    sleep(milliseconds: number): boolean {
      waits++;
      return signals.wait(() => false, milliseconds);
    },
    /** How often Python has slept or called the page. */
    waits: () => waits,
    stopRequested: () => signals.stopRequested,
    repeatStop: () => signals.requestStop(),
    clearStop: () => signals.clearStop(),
    /** The reply as JSON, or undefined when Stop ended the wait. */
    call(method: string, json: string, payload?: PyBuffer) {
      waits++;
      return ask(method, json, payload && withBytes(payload, (bytes) => bytes.slice()));
    },
    copyReply: (target: PyBuffer) => withBytes(target, fill),
  };
}
