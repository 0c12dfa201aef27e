// Shared memory between the kernel and those that it waits for. A blocked worker gets no
// messages, so replies and Stop reach it here.

const INTERRUPT = 0;
const STOP = 1;
const BELL = 2;
const SIGINT = 2;
/** _FIGURES_SIGNAL of tablab/_kernel/kernel.py. */
const FIGURES_SIGNAL = 10;

/** Stop, and the one bell that wakes the kernel from any wait. */
export class Signals {
  /** Pyodide watches the first word, and clears it once it has seen it. */
  readonly words: Int32Array;

  constructor(readonly memory = new SharedArrayBuffer(16)) {
    this.words = new Int32Array(memory);
  }

  get stopRequested(): boolean {
    return Atomics.load(this.words, STOP) !== 0;
  }

  requestStop(): void {
    Atomics.store(this.words, STOP, 1);
    Atomics.store(this.words, INTERRUPT, SIGINT);
    this.ring();
  }

  /** Pyodide's read-and-clear is not atomic and can lose a signal, so a pending Stop is repeated. */
  tick(): void {
    if (this.stopRequested) Atomics.store(this.words, INTERRUPT, SIGINT);
  }

  requestFigures(): void {
    Atomics.compareExchange(this.words, INTERRUPT, 0, FIGURES_SIGNAL);
  }

  clearStop(): void {
    Atomics.store(this.words, STOP, 0);
    Atomics.store(this.words, INTERRUPT, 0);
  }

  ring(): void {
    Atomics.add(this.words, BELL, 1);
    Atomics.notify(this.words, BELL);
  }

  /** Blocks until `ready` or the timeout. False means that Stop ended the wait. */
  wait(ready: () => boolean, milliseconds = Number.POSITIVE_INFINITY): boolean {
    const deadline = performance.now() + milliseconds;
    for (;;) {
      const rings = Atomics.load(this.words, BELL);
      const left = deadline - performance.now();
      if (ready() || left <= 0) return true;
      if (this.stopRequested) return false;
      Atomics.wait(this.words, BELL, rings, left);
    }
  }
}

const TICKET = 0;
const TEXT_BYTES = 1;
const DATA_BYTES = 2;
const ANNOUNCED_BYTES = 3;
const HEADER_BYTES = 16;
const AWAKE_MS = globalThis.navigator?.hardwareConcurrency > 3 ? 5 : 0;
const TEXT_CAPACITY = 1 << 20;
/** READ_WINDOW_BYTES of tablab/_gpu/executor.py, and room for the fault record. */
export const WINDOW_BYTES = (16 << 20) + 256;

/** Holds one reply at a time: a short text, and bytes in a fixed window. */
export class Mailbox {
  readonly window: Uint8Array;
  private readonly header: Int32Array;
  private readonly textArea: Uint8Array;

  constructor(
    private readonly signals: Signals,
    readonly memory = new SharedArrayBuffer(HEADER_BYTES + TEXT_CAPACITY + WINDOW_BYTES),
  ) {
    this.header = new Int32Array(memory, 0, HEADER_BYTES / 4);
    this.textArea = new Uint8Array(memory, HEADER_BYTES, TEXT_CAPACITY);
    this.window = new Uint8Array(memory, HEADER_BYTES + TEXT_CAPACITY);
  }

  /** Publishes the reply to `ticket`. Its bytes must be in the window already. */
  post(ticket: number, text: string, dataBytes = 0): void {
    const encoded = new TextEncoder().encode(text).subarray(0, TEXT_CAPACITY);
    this.textArea.set(encoded);
    this.header[TEXT_BYTES] = encoded.length;
    this.header[DATA_BYTES] = dataBytes;
    Atomics.store(this.header, TICKET, ticket);
    this.signals.ring();
  }

  /** Says how much of the window is ready, ahead of the reply. */
  announce(bytes: number): void {
    Atomics.store(this.header, ANNOUNCED_BYTES, bytes);
    this.signals.ring();
  }

  /** Passes on each announcement, until the reply or Stop. Call `announce(0)` before asking. */
  follow(ticket: number, onReady: (bytes: number) => void): void {
    let seen = 0;
    const isAnswered = () => Atomics.load(this.header, TICKET) === ticket;
    const hasNews = () => isAnswered() || Atomics.load(this.header, ANNOUNCED_BYTES) > seen;
    while (this.signals.wait(hasNews) && !isAnswered()) {
      seen = Atomics.load(this.header, ANNOUNCED_BYTES);
      onReady(seen);
    }
  }

  /** Waits awake for a moment. Waking a sleeping thread can take as long as a small GPU job. */
  expect(ticket: number): void {
    const deadline = performance.now() + AWAKE_MS;
    while (Atomics.load(this.header, TICKET) !== ticket && performance.now() < deadline);
  }

  /** Blocks for the reply's text. Undefined means Stop, and no reply `patience` ms after it. */
  receive(ticket: number, patience = 0): string | undefined {
    const isAnswered = () => Atomics.load(this.header, TICKET) === ticket;
    if (!this.signals.wait(isAnswered)) {
      const deadline = performance.now() + patience;
      while (!isAnswered()) {
        if (performance.now() >= deadline) return undefined;
        Atomics.wait(this.header, TICKET, Atomics.load(this.header, TICKET), 1);
      }
    }
    const length = this.header[TEXT_BYTES];
    return length ? new TextDecoder().decode(this.textArea.slice(0, length)) : "";
  }

  get dataBytes(): number {
    return this.header[DATA_BYTES];
  }
}
