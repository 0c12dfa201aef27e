// One life of a kernel: its two workers, and the requests that wait for it. Restart makes a new one.
import { Mailbox, Signals } from "../shared/mailbox";
import type { FromKernel, GpuLink, KernelOptions, Message, ToKernel } from "../shared/messages";
import { Outbox, type Text } from "../shared/outbox";
import { deviceCalls } from "./devices";
import { type Host, HostCalls, type HostMethod } from "./host-calls";

export class KernelDied extends Error {}

interface Pending {
  onMessage: (message: Message) => void;
  resolve: (reply: Message) => void;
  reject: (error: Error) => void;
}

const BATCH_MS = 30;
const TICK_MS = 200;
const TICKS_BETWEEN_FIGURES = 5;

const spawn = (script: string) => new Worker(new URL(script, import.meta.url), { type: "module" });

export class Connection {
  readonly ready: Promise<void>;
  /** Gets the messages that belong to no waiting request. */
  onMessage: (message: Message) => void = () => {};
  onDeath: (reason: string) => void = () => {};
  private readonly signals = new Signals();
  private readonly kernel = spawn("kernel-worker.js");
  private readonly gpu = spawn("gpu-worker.js");
  private readonly calls: HostCalls;
  private readonly pending = new Map<string, Pending>();
  private readonly boot = Promise.withResolvers<void>();
  private readonly outbox = new Outbox();
  private readonly ticker: ReturnType<typeof setInterval>;
  private ticks = 0;
  private textParent: string | undefined;
  private collecting = false;
  private isReady = false;
  private stopWhenReady = false;
  private ended: KernelDied | null = null;

  constructor(host: Host, options: KernelOptions) {
    this.ready = this.boot.promise;
    this.ready.catch(() => {});
    if (options.device !== "cpu") {
      // The browser takes long over its first adapter. Let it begin while Python starts.
      const powerPreference = options.device === "auto" ? "high-performance" : options.device;
      navigator.gpu?.requestAdapter({ powerPreference }).catch(() => {});
    }
    const hostMailbox = new Mailbox(this.signals);
    // Without its working directory the kernel cannot start, and cannot yet say why.
    const directory: HostMethod = (...call) =>
      host["files.directory"](...call).catch((error) => {
        this.die(error.message);
        throw error;
      });
    const calls = { ...host, ...deviceCalls, "files.directory": directory };
    this.calls = new HostCalls(calls, hostMailbox);
    const { port1, port2 } = new MessageChannel();
    const shared = { signals: this.signals.memory, mailbox: new Mailbox(this.signals).memory };
    this.gpu.postMessage({ ...shared, port: port1 } satisfies GpuLink, [port1]);
    const gpu = { ...shared, port: port2 };
    const links = { gpu, hostMailbox: hostMailbox.memory, outbox: this.outbox.memory };
    this.send({ kind: "start", links, options }, [port2]);
    this.ticker = setInterval(() => this.tick(!options.headless), TICK_MS);
    this.kernel.onmessage = ({ data }: MessageEvent<FromKernel>) => {
      try {
        this.receive(data);
      } catch (error) {
        // The message may have been a reply, for which a cell would otherwise wait for ever.
        if (!(error instanceof SyntaxError)) throw error;
        this.die("the kernel sent a damaged message");
      }
    };
    this.gpu.onerror = (event) => this.die(event.message || "the GPU worker did not load");
    this.kernel.onerror = (event) => {
      if (!event.message) this.die("the kernel worker did not load");
    };
  }

  /** Sends a `*_request` and resolves with its `*_reply`. Requests run in the order sent. */
  request(
    msg_type: string,
    content: Message["content"],
    onMessage: Pending["onMessage"] = (message) => this.onMessage(message),
    msg_id: string = crypto.randomUUID(),
  ): Promise<Message> {
    if (this.ended) return Promise.reject(this.ended);
    this.send({ kind: "request", message: { msg_type, msg_id, content } });
    return new Promise((resolve, reject) =>
      this.pending.set(msg_id, { onMessage, resolve, reject }),
    );
  }

  interrupt(): void {
    if (!this.isReady) {
      // Stop must not cut the start-up's own waits short.
      this.stopWhenReady = true;
      return;
    }
    this.signals.requestStop();
    this.send({ kind: "interrupt" });
  }

  end(reason = "the kernel was shut down"): void {
    this.ended ??= new KernelDied(reason);
    clearInterval(this.ticker);
    this.kernel.terminate();
    this.gpu.terminate();
    this.calls.abandon();
    this.boot.reject(this.ended);
    for (const request of this.pending.values()) request.reject(this.ended);
    this.pending.clear();
  }

  private die(reason: string): void {
    if (this.ended) return;
    this.end(reason);
    this.onDeath(reason);
  }

  private send(message: ToKernel, transfer: Transferable[] = []): void {
    this.kernel.postMessage(message, transfer);
  }

  private tick(wantsFigures: boolean): void {
    this.signals.tick();
    if (this.pending.size === 0 || !this.isReady) this.ticks = 0;
    else if (++this.ticks % TICKS_BETWEEN_FIGURES === 0 && wantsFigures) {
      this.signals.requestFigures();
    }
  }

  private receive(data: FromKernel): void {
    if (this.ended) return;
    if (data.kind === "collect") {
      this.collectSoon();
      return;
    }
    this.outbox.acknowledge();
    this.routeText(data.printed);
    if (data.kind === "message") this.route(JSON.parse(data.json));
    else if (data.kind === "call") void this.calls.answer(data);
    else if (data.kind === "more") this.calls.sendWindow(data.ticket);
    else if (data.kind === "abandon") this.calls.abandon();
    else if (data.kind === "ready") this.becomeReady();
    else if (data.kind === "fatal") this.die(data.reason);
    else {
      this.textParent = data.parent;
      this.routeText(data.long);
    }
  }

  private becomeReady(): void {
    this.isReady = true;
    if (this.stopWhenReady) this.interrupt();
    this.boot.resolve();
  }

  private collectSoon(): void {
    if (this.collecting) return;
    this.collecting = true;
    setTimeout(() => {
      this.collecting = false;
      if (this.ended) return;
      const text = this.outbox.collect();
      if (text === "later") this.collectSoon();
      else this.routeText(text);
    }, BATCH_MS);
  }

  private routeText(content: Text | undefined): void {
    if (content) this.route({ msg_type: "stream", parent_id: this.textParent, content });
  }

  private route(message: Message): void {
    const id = message.parent_id ?? "";
    const request = this.pending.get(id);
    if (!request) {
      this.onMessage(message);
    } else if (message.msg_type.endsWith("_reply")) {
      this.pending.delete(id);
      request.resolve(message);
    } else {
      request.onMessage(message);
    }
  }
}
