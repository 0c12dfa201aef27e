// Answers the kernel's blocking calls, such as input() and file access.
import { type Mailbox, WINDOW_BYTES } from "../shared/mailbox";
import type { FromKernel } from "../shared/messages";

export interface HostReply {
  value?: unknown;
  data?: Uint8Array;
}

/** A call comes from cell code: trust none of its arguments. `signal` fires once nobody waits. */
export type HostMethod = (
  args: Record<string, unknown>,
  data: Uint8Array<ArrayBuffer> | undefined,
  signal: AbortSignal,
) => Promise<HostReply>;

/** Everything that the kernel can ask of the world. An error's `name` reaches Python as its kind. */
export type Host = Record<string, HostMethod>;

/** For the page's own use of a `Host`. */
export type CallHost = (
  method: string,
  args: Record<string, unknown>,
  signal: AbortSignal,
) => Promise<HostReply>;

export class HostCalls {
  private waiting: AbortController | undefined;
  private unsent: Uint8Array = new Uint8Array();

  constructor(
    private readonly host: Host,
    private readonly mailbox: Mailbox,
  ) {}

  async answer(call: Extract<FromKernel, { kind: "call" }>): Promise<void> {
    this.abandon();
    const waiting = new AbortController();
    this.waiting = waiting;
    let summary: object;
    let data: Uint8Array = new Uint8Array();
    try {
      if (!Object.hasOwn(this.host, call.method)) throw new Error(`no host call ${call.method}`);
      const reply = await this.host[call.method](JSON.parse(call.json), call.data, waiting.signal);
      data = reply.data ?? data;
      summary = { value: reply.value ?? null, size: data.length };
    } catch (error) {
      const { name, message } = error instanceof Error ? error : new Error(String(error));
      summary = { error: message, kind: name };
    }
    // After Stop the kernel has moved on, and a late reply would overwrite a newer one.
    if (this.waiting !== waiting) return;
    this.waiting = undefined;
    this.unsent = data;
    this.sendWindow(call.ticket, JSON.stringify(summary));
  }

  /** The kernel no longer waits for the call in progress. */
  abandon(): void {
    this.waiting?.abort();
    this.waiting = undefined;
  }

  sendWindow(ticket: number, text = ""): void {
    const part = this.unsent.subarray(0, WINDOW_BYTES);
    this.unsent =
      part.length < this.unsent.length ? this.unsent.subarray(part.length) : new Uint8Array();
    this.mailbox.window.set(part);
    this.mailbox.post(ticket, text, part.length);
  }
}
