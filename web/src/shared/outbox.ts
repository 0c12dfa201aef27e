// Batches the kernel's printed text in shared memory. The page collects it from there, so a
// `print` shows even when the kernel then computes for an hour and fires no timer.

const LOCK = 0;
const LENGTH = 1;
const IS_ERROR = 2;
const POSTED = 3;
const RECEIVED = 4;
const HEADER_BYTES = 32;
const CAPACITY = 1 << 15;
/** With this many messages unread, the kernel waits, so that it cannot bury the page. */
const MAX_UNREAD = 16;
const PATIENCE_MS = 100;

export interface Text {
  name: "stdout" | "stderr";
  text: string;
}

export class Outbox {
  private readonly header: Int32Array;
  private readonly units: Uint16Array;

  constructor(readonly memory = new SharedArrayBuffer(HEADER_BYTES + 2 * CAPACITY)) {
    this.header = new Int32Array(memory, 0, HEADER_BYTES / 4);
    this.units = new Uint16Array(memory, HEADER_BYTES);
  }

  /** Kernel: "full" means that the batch must be sent first, and "first" that it was empty. */
  append(isError: boolean, text: string): "first" | "added" | "full" {
    this.lock();
    const length = this.header[LENGTH];
    const sameStream = length === 0 || this.header[IS_ERROR] === Number(isError);
    const fits = sameStream && length + text.length <= CAPACITY;
    if (fits) {
      for (let index = 0; index < text.length; index++) {
        this.units[length + index] = text.charCodeAt(index);
      }
      this.header[LENGTH] = length + text.length;
      this.header[IS_ERROR] = Number(isError);
    }
    this.unlock();
    if (!fits) return "full";
    return length === 0 ? "first" : "added";
  }

  /** Kernel: call before each message. It gives the text that must travel with that message. */
  beforePosting(): Text | undefined {
    for (;;) {
      const received = Atomics.load(this.header, RECEIVED);
      if (((this.header[POSTED] - received) | 0) < MAX_UNREAD) break;
      Atomics.wait(this.header, RECEIVED, received, PATIENCE_MS);
    }
    this.lock();
    this.header[POSTED]++;
    const text = this.take();
    this.unlock();
    return text;
  }

  /** Page: call for each message. */
  acknowledge(): void {
    Atomics.add(this.header, RECEIVED, 1);
    Atomics.notify(this.header, RECEIVED);
  }

  /** Page: the batch, or "later" while the kernel is writing or earlier messages are on the way. */
  collect(): Text | undefined | "later" {
    if (!this.tryLock()) return "later";
    const text = this.header[POSTED] === this.header[RECEIVED] ? this.take() : "later";
    this.unlock();
    return text;
  }

  private take(): Text | undefined {
    const length = this.header[LENGTH];
    if (length === 0) return undefined;
    this.header[LENGTH] = 0;
    const text = Reflect.apply(String.fromCharCode, null, this.units.subarray(0, length));
    return { name: this.header[IS_ERROR] ? "stderr" : "stdout", text };
  }

  private tryLock(): boolean {
    return Atomics.compareExchange(this.header, LOCK, 0, 1) === 0;
  }

  /** The page holds the lock for microseconds. */
  private lock(): void {
    while (!this.tryLock());
  }

  private unlock(): void {
    Atomics.store(this.header, LOCK, 0);
  }
}
