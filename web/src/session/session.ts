// The kernel as the page sees it. One Session lasts through any number of restarts.
import type { KernelOptions, Message } from "../shared/messages";
import type {
  Completions,
  Display,
  ExecuteReply,
  Figures,
  Inspection,
  KernelInfo,
  OutputMessage,
  Variable,
} from "../shared/protocol";
import { Connection } from "./connection";
import type { CallHost, Host } from "./host-calls";
import { type Prompts, promptCalls } from "./prompts";

export type KernelState = "starting" | "idle" | "busy" | "dead";

export interface ExecuteHandlers extends Prompts {
  /** Also called after the reply, by background tasks and by the callbacks of the cell's widgets. */
  onOutput(message: OutputMessage): void;
}

export interface SessionEvents {
  state: KernelState;
  /** After each start. */
  info: KernelInfo;
  /** After each cell, and about once a second while one runs. */
  figures: Figures;
  /** `update_display`: replace every output, in any cell, that has this `transient.display_id`. */
  displayUpdate: Display;
  /** comm_open, comm_msg and comm_close. */
  comm: Message;
  /** The user has pressed Stop. */
  interrupt: null;
  /** True when Stop has gone unanswered, so that only a restart helps. False if it then ends. */
  stuck: boolean;
  /** The kernel crashed or could not start, for this reason. Restart to go on. */
  died: string;
}

const STUCK_AFTER_MS = 2000;
const BUSY_AFTER_MS = 100;
const NO_COMPLETIONS: Completions = { cursor_start: 0, cursor_end: 0, matches: [] };
const NOT_FOUND: Inspection = { found: false, signature: "", docstring: "" };

export class Session {
  state: KernelState = "starting";
  info: KernelInfo | null = null;
  private connection: Connection;
  private readonly events = new EventTarget();
  /** The cells that were sent and have no reply yet. The first is running. */
  private cells: ExecuteHandlers[] = [];
  private lastCell: ExecuteHandlers | undefined;
  /** The cell that opened each comm, which shows what its callbacks print. */
  private readonly commOwners = new Map<string, ExecuteHandlers | undefined>();
  private stuckTimer: ReturnType<typeof setTimeout> | undefined;
  private isStuck = false;
  /** The comm messages that the kernel has not finished with. */
  private callbacks = 0;

  constructor(
    private readonly host: Host,
    public options: KernelOptions,
  ) {
    this.connection = this.connect();
  }

  /** Settles when this start of the kernel has succeeded or failed. Requests need not wait. */
  get ready(): Promise<void> {
    return this.connection.ready;
  }

  /** Reaches files and hosts as a cell does, with its permissions, even while one runs. */
  readonly callHost: CallHost = (method, args, signal) =>
    this.host[method](args, undefined, signal);

  /** Returns a function that ends the subscription. */
  on<Name extends keyof SessionEvents>(
    name: Name,
    listener: (value: SessionEvents[Name]) => void,
  ): () => void {
    const relay = (event: Event) => listener((event as CustomEvent).detail);
    this.events.addEventListener(name, relay);
    return () => this.events.removeEventListener(name, relay);
  }

  /** Cells run in the order sent. A crash or restart rejects with KernelDied. */
  async execute(code: string, handlers: ExecuteHandlers): Promise<ExecuteReply> {
    const { cells } = this;
    cells.push(handlers);
    if (this.state === "idle") this.setState("busy");
    try {
      const route = (message: Message) => this.route(message, handlers);
      return (await this.connection.request("execute_request", { code }, route))
        .content as ExecuteReply;
    } finally {
      cells.shift();
      if (cells === this.cells) {
        this.lastCell = handlers;
        this.finishRequest();
      }
    }
  }

  /** Stops the running cell or widget callback, or with neither the threads. Variables are kept. */
  interrupt(): void {
    this.connection.interrupt();
    if (this.state === "idle") this.connection.request("stop_threads_request", {}).catch(() => {});
    this.emit("interrupt", null);
    if (this.state !== "busy") return;
    this.stuckTimer ??= setTimeout(() => this.setStuck(true), STUCK_AFTER_MS);
  }

  /** Ends the kernel at once and starts a new one. `{ device }` chooses another adapter. */
  restart(options: Partial<KernelOptions> = {}): Promise<void> {
    this.end("the kernel was restarted");
    this.options = { ...this.options, ...options };
    this.connection = this.connect();
    this.setState("starting");
    return this.ready;
  }

  shutdown(): void {
    this.end("the kernel was shut down");
    this.setState("dead");
  }

  /** Gives no matches unless the kernel is idle. */
  async complete(code: string, cursor: number): Promise<Completions> {
    return this.askIfIdle("complete_request", { code, cursor_pos: cursor }, NO_COMPLETIONS);
  }

  /** Describes the name at the cursor, or the call around it. Finds nothing unless idle. */
  async inspect(code: string, cursor: number): Promise<Inspection> {
    return this.askIfIdle("inspect_request", { code, cursor_pos: cursor }, NOT_FOUND);
  }

  /** Answers once the cells sent before it have run. */
  async variables(): Promise<Variable[]> {
    return (await this.connection.request("variables_request", {})).content.variables ?? [];
  }

  /** Moves the working directory, once the cells sent before it have run. */
  async followFolder(move: { from: string; to: string; isWhole: boolean }): Promise<void> {
    await this.connection.request("move_request", move);
  }

  /** Sends comm_open, comm_msg or comm_close. The kernel takes it between cells. */
  async sendComm(message: Message): Promise<void> {
    const { connection } = this;
    const owner = this.commOwners.get(message.content.comm_id);
    // A slow callback makes the kernel busy, so that Stop is offered. A quick one must not flicker.
    const slow = setTimeout(() => this.state === "idle" && this.setState("busy"), BUSY_AFTER_MS);
    this.callbacks++;
    try {
      const route = (output: Message) => this.route(output, owner);
      await connection.request("comm_request", message, route, message.msg_id);
    } finally {
      clearTimeout(slow);
      this.callbacks--;
      if (connection === this.connection) this.finishRequest();
    }
  }

  private connect(): Connection {
    const host = { ...this.host, ...promptCalls(() => this.cells[0] ?? this.lastCell) };
    const connection = new Connection(host, this.options);
    connection.onMessage = (message) => this.route(message);
    connection.onDeath = (reason) => {
      this.end(reason);
      this.setState("dead");
      this.emit("died", reason);
    };
    connection.request("kernel_info_request", {}).then(
      ({ content }) => {
        this.info = content as KernelInfo;
        this.emit("info", this.info);
        this.setState(this.cells.length ? "busy" : "idle");
      },
      () => {},
    );
    return connection;
  }

  private end(reason: string): void {
    this.connection.end(reason);
    this.cells = [];
    this.lastCell = undefined;
    this.commOwners.clear();
    this.info = null;
    this.setStuck(false);
  }

  private async askIfIdle<T>(msg_type: string, content: object, otherwise: T): Promise<T> {
    if (this.state !== "idle") return otherwise;
    const reply = await this.connection.request(msg_type, content).catch(() => null);
    return reply?.content.status === "ok" ? (reply.content as T) : otherwise;
  }

  private finishRequest(): void {
    this.setStuck(false);
    if (this.state === "busy" && this.cells.length + this.callbacks === 0) this.setState("idle");
  }

  private route(message: Message, cell = this.lastCell): void {
    const { msg_type, content } = message;
    if (msg_type === "comm_open") this.commOwners.set(content.comm_id, cell);
    if (msg_type === "comm_close") this.commOwners.delete(content.comm_id);
    if (msg_type === "figures") this.emit("figures", content as Figures);
    else if (msg_type === "update_display_data") this.emit("displayUpdate", content as Display);
    else if (msg_type.startsWith("comm_")) this.emit("comm", message);
    else cell?.onOutput(message as OutputMessage);
  }

  private setState(state: KernelState): void {
    if (state === this.state && state !== "starting") return;
    this.state = state;
    this.emit("state", state);
  }

  private setStuck(stuck: boolean): void {
    clearTimeout(this.stuckTimer);
    this.stuckTimer = undefined;
    if (stuck === this.isStuck) return;
    this.isStuck = stuck;
    this.emit("stuck", stuck);
  }

  private emit<Name extends keyof SessionEvents>(name: Name, detail: SessionEvents[Name]): void {
    this.events.dispatchEvent(new CustomEvent(name, { detail }));
  }
}
