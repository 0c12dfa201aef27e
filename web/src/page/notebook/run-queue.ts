// Runs cells one at a time. An error or Stop empties the queue.
import type { Session } from "../../session/session";
import type { ExecuteReply, OutputMessage } from "../../shared/protocol";
import { framesInCells } from "../outputs/traceback";
import { messageOf } from "../ui/format";
import { leadsTo } from "./asking";
import type { CodeCell } from "./code-cell";
import { askForFiles, askForLine } from "./prompts";
import { TypeAhead } from "./type-ahead";

const CLOCK_TICK_MS = 1000;
const COSTLY_SECONDS = 60;

export class RunQueue {
  running: CodeCell | null = null;
  /** The cells that this start of the kernel has run, by execution count. */
  readonly history = new Map<number, CodeCell>();
  lastRunFailed = false;
  onChange = () => {};
  onOutput = () => {};
  onStop = () => {};
  onPrompt = (_cell: CodeCell) => {};
  onReply = (_cell: CodeCell, _reply: ExecuteReply) => {};
  /** Each cell's code as it was when the user asked for the run. */
  private readonly waiting = new Map<CodeCell, string>();
  private readonly ahead = new TypeAhead();
  /** The code of each cell that has had no prompt yet, until the user turns to something else. */
  private readonly unprompted = new Map<CodeCell, string>();
  private isDraining = false;
  private secondsRun = 0;

  constructor(private readonly session: Session) {
    addEventListener("pointerdown", () => this.unprompted.clear(), { capture: true });
    session.on("state", (state) => {
      // A widget's callback can prompt too.
      if (state !== "busy" && !this.isDraining) this.ahead.end();
      if (state !== "starting") return;
      this.history.clear();
      this.secondsRun = 0;
    });
  }

  get waitingCount(): number {
    return this.waiting.size;
  }

  get isBusy(): boolean {
    return this.running !== null || this.waiting.size > 0;
  }

  /** Whether there may be variables to lose. */
  get hasState(): boolean {
    return this.isBusy || this.history.size > 0;
  }

  /** Whether the variables would take long to compute again. */
  get hasCostlyState(): boolean {
    return this.session.state !== "dead" && this.secondsRun > COSTLY_SECONDS;
  }

  /** `part` is code to run in place of the cell's whole source. */
  add(cells: CodeCell[], part = ""): void {
    for (const cell of cells) {
      if (cell.source.trim()) {
        this.waiting.set(cell, part || cell.source);
        this.unprompted.set(cell, part || cell.source);
        if (cell !== this.running) cell.setState("queued");
      } else if (!cell.isWaiting) {
        cell.clearResults();
      }
    }
    this.onChange();
    if (this.waiting.size && !this.isDraining) void this.drain();
  }

  /** If the cell under way is going to ask, what is typed from now on waits for that. */
  takeTyping(): boolean {
    const cell = this.running ?? [...this.waiting.keys()][0];
    const code = cell && this.unprompted.get(cell);
    if (!cell || !code) return false;
    this.unprompted.delete(cell);
    const known = [...new Set(this.history.values())].map(({ source }) => source);
    const isSecret = leadsTo("getpass", code, known);
    if (!isSecret && !leadsTo("input", code, known)) return false;
    void cell.reveal();
    this.ahead.listen(cell.prompts, isSecret);
    return true;
  }

  cancel(cells: CodeCell[] = [...this.waiting.keys()]): void {
    for (const cell of cells) {
      if (this.waiting.delete(cell) && cell !== this.running) cell.setState("idle");
    }
    this.onChange();
  }

  stop(): void {
    this.onStop();
    this.cancel();
    if (this.running || this.session.state !== "starting") this.session.interrupt();
  }

  private async drain(): Promise<void> {
    this.isDraining = true;
    // Browsers do not freeze or discard a background tab that holds a lock.
    const finished = Promise.withResolvers<void>();
    void navigator.locks.request("tablab-running", { mode: "shared" }, () => finished.promise);
    while (this.waiting.size) {
      if (await this.kernelIsUp()) await this.runNext();
    }
    finished.resolve();
    this.unprompted.clear();
    this.ahead.end();
    this.isDraining = false;
  }

  /** Cells stay queued through a start, where Stop can still take them back. */
  private async kernelIsUp(): Promise<boolean> {
    const { session } = this;
    const ready = session.state === "dead" ? session.restart() : session.ready;
    try {
      await ready;
      return true;
    } catch {
      if (session.state === "dead") this.cancel();
      return false;
    }
  }

  private async runNext(): Promise<void> {
    const [next] = this.waiting;
    if (!next) return;
    const [cell, code] = next;
    this.waiting.delete(cell);
    this.running = cell;
    cell.clearResults(code);
    cell.setState("running");
    this.onChange();
    const start = performance.now();
    const elapsed = () => (performance.now() - start) / 1000;
    const clock = setInterval(() => cell.setState("running", elapsed()), CLOCK_TICK_MS);
    const reply = await this.execute(cell, code);
    clearInterval(clock);
    this.running = null;
    this.lastRunFailed = reply?.status !== "ok";
    if (reply) this.secondsRun += elapsed();
    cell.setState(this.lastRunFailed ? "failed" : "done", reply?.seconds ?? elapsed());
    // What is queued after a restart was asked for since, as in "Restart and run all".
    if (reply ? reply.status !== "ok" : this.session.state === "dead") this.cancel();
    if (this.waiting.has(cell)) cell.setState("queued");
    if (reply) this.onReply(cell, reply);
    this.onChange();
  }

  /** Gives null if the kernel ended first. */
  private async execute(cell: CodeCell, code: string): Promise<ExecuteReply | null> {
    let traceback: string[] = [];
    const onOutput = (message: OutputMessage) => {
      if (message.msg_type === "error") traceback = message.content.traceback;
      cell.outputs.add(message, this.session);
      this.onOutput();
    };
    const prompts = () => {
      this.unprompted.delete(cell);
      void cell.reveal();
      this.onPrompt(cell);
      return cell.prompts;
    };
    try {
      const reply = await this.session.execute(code, {
        onOutput,
        onInput: (prompt, isPassword, signal) =>
          askForLine(prompts(), prompt, isPassword, signal, this.ahead),
        onUpload: (signal) => askForFiles(prompts(), signal),
      });
      const count = reply.execution_count;
      cell.setExecutionCount(count ?? null);
      this.history.set(count, cell);
      const frame = framesInCells(traceback).findLast((place) => place.executionCount === count);
      if (frame) cell.markFailure(frame.line);
      return reply;
    } catch (error) {
      const evalue = `this cell did not finish: ${messageOf(error)}`;
      const content = { ename: "KernelDied", evalue, traceback: [`KernelDied: ${evalue}`] };
      onOutput({ msg_type: "error", content });
      return null;
    }
  }
}
