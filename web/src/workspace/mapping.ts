// A writable memory map of a file. Wasm has no page faults, so the map is a copy, and blocks are
// written back only if they have changed: an untouched map must not undo later writes to the file.
import { FileError } from "./calls";
import type { OpenFile } from "./open-file";

const BLOCK_BYTES = 256 << 10;

export class Mapping {
  private readonly checksums: string[] = [];

  constructor(
    private readonly file: OpenFile,
    private readonly position: number,
    memory: Uint8Array,
  ) {
    for (let start = 0; start < memory.length; start += BLOCK_BYTES) {
      this.checksums.push(checksum(memory.subarray(start, start + BLOCK_BYTES)));
    }
  }

  writeBack(memory: Uint8Array): void {
    for (let index = 0; index * BLOCK_BYTES < memory.length; index++) {
      const start = index * BLOCK_BYTES;
      const block = memory.subarray(start, start + BLOCK_BYTES);
      const sum = checksum(block);
      if (sum === this.checksums[index]) continue;
      if (this.file.write(block, this.position + start, false) < block.length) {
        throw new FileError("EINTR");
      }
      this.checksums[index] = sum;
    }
  }
}

/** Two independent 32-bit hashes. The browser's own digests cannot be waited for here. */
function checksum(block: Uint8Array): string {
  let [first, second] = [1, 2];
  for (let index = 0; index < block.length; index++) {
    first = Math.imul(first ^ block[index], 0x9e3779b1);
    first ^= first >>> 15;
    second = Math.imul(second + block[index], 0x85ebca6b);
    second ^= second >>> 13;
  }
  return `${first} ${second}`;
}
