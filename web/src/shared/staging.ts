// Uploads cross to the GPU worker in shared buffers that are used again and again. Fresh memory
// for each would cost a page fault every 4 KiB, which takes longer than the copy.

/** tablab/_gpu/device.py cuts uploads to this size. */
export const CHUNK_BYTES = 2 << 20;
const SMALLEST_BYTES = 64 << 10;
const MOST_BUFFERS = 24;
/** A buffer's first word is 1 while its bytes wait for the GPU worker. */
const HEADER_BYTES = 64;

export class Staging {
  private readonly flags: Int32Array<SharedArrayBuffer>[] = [];

  /** A copy that can be posted. It is in memory of its own if no shared buffer suits. */
  copy(bytes: Uint8Array): Uint8Array {
    const flag = bytes.length >= SMALLEST_BYTES && bytes.length <= CHUNK_BYTES && this.findFree();
    if (!flag) return bytes.slice();
    Atomics.store(flag, 0, 1);
    const staged = new Uint8Array(flag.buffer, HEADER_BYTES, bytes.length);
    staged.set(bytes);
    return staged;
  }

  private findFree(): Int32Array<SharedArrayBuffer> | undefined {
    const free = this.flags.find((flag) => Atomics.load(flag, 0) === 0);
    if (free || this.flags.length === MOST_BUFFERS) return free;
    this.flags.push(new Int32Array(new SharedArrayBuffer(HEADER_BYTES + CHUNK_BYTES), 0, 1));
    return this.flags.at(-1);
  }
}

export const isStaged = (blob: Uint8Array) => blob.buffer instanceof SharedArrayBuffer;

export function releaseStaged(blobs: Uint8Array[]): void {
  for (const blob of blobs.filter(isStaged)) Atomics.store(new Int32Array(blob.buffer, 0, 1), 0, 0);
}
