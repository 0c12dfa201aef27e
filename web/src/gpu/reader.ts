// Copies GPU buffers into shared memory.
import { WINDOW_BYTES } from "../shared/mailbox";

const SMALL_STAGING_BYTES = 1 << 16;
const POLL_GAP_MS = 0.1;
const SPIN_MS = 5;
const LONGEST_NAP_MS = 10;

const turns = new MessageChannel();
const napWord = new Int32Array(new SharedArrayBuffer(4));

function nextTurn(): Promise<unknown> {
  return new Promise((resolve) => {
    turns.port1.onmessage = resolve;
    turns.port2.postMessage(null);
  });
}

/**
 * Browsers notice finished GPU work late (Firefox on a 100 ms timer), and an empty submit makes
 * them look. Polling with no gap is slower, and long waits back off to spare the CPU.
 */
export async function pollUntil<T>(queue: GPUQueue, work: Promise<T>): Promise<T> {
  let settled = false;
  const settle = () => {
    settled = true;
  };
  work.then(settle, settle);
  const start = performance.now();
  let polled = start;
  while (!settled) {
    const now = performance.now();
    if (now - polled >= Math.max(POLL_GAP_MS, (now - start) / 100)) {
      queue.submit([]);
      polled = now;
    }
    await nextTurn();
    if (!settled && now - start > SPIN_MS) {
      Atomics.wait(napWord, 0, 0, Math.min((now - start) / 100, LONGEST_NAP_MS));
    }
  }
  return work;
}

export interface Range {
  buffer: GPUBuffer;
  offset: number;
  size: number;
}

export class Reader {
  private readonly staging = new Map<number, GPUBuffer>();

  constructor(private readonly device: GPUDevice) {}

  /** Queues the copies before it returns. The promise settles once `window` holds the bytes. */
  async read(ranges: Range[], window: Uint8Array): Promise<void> {
    const total = ranges.reduce((sum, range) => sum + range.size, 0);
    const staging = this.stagingFor(total);
    const encoder = this.device.createCommandEncoder();
    let position = 0;
    for (const { buffer, offset, size } of ranges) {
      encoder.copyBufferToBuffer(buffer, offset, staging, position, size);
      position += size;
    }
    this.device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ, 0, total);
    window.set(new Uint8Array(staging.getMappedRange(0, total)));
    staging.unmap();
  }

  private stagingFor(bytes: number): GPUBuffer {
    const size = bytes <= SMALL_STAGING_BYTES ? SMALL_STAGING_BYTES : WINDOW_BYTES;
    let buffer = this.staging.get(size);
    if (!buffer) {
      const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
      buffer = this.device.createBuffer({ size, usage });
      this.staging.set(size, buffer);
    }
    return buffer;
  }
}
