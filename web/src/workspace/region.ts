// Memory that the maps of a file share. It cannot move once Python has a pointer into it, so it is
// made with room for later maps. Room that is never touched takes addresses, and no real memory.
import { FileError } from "./calls";
import type { Heap } from "./emscripten";

const PAGE_BYTES = 1 << 16;
/** A file up to this size always gets room for all of it. */
const SMALL_FILE_BYTES = 16 << 20;
const WRITER_GROWTH_BYTES = 64 << 20;
const READER_GROWTH_BYTES = 4 << 20;
/** Of Python's 4 GiB, for all regions. Each takes at most half of what is left. */
const SPARE_BYTES = 512 << 20;

/** 0 if there is no room. */
export const allocate = (heap: Heap, bytes: number): number =>
  heap._emscripten_builtin_memalign(PAGE_BYTES, bytes) >>> 0;

export class Region {
  private static spareInUse = 0;
  private users = 0;

  private constructor(
    private readonly heap: Heap,
    private readonly address: number,
    private readonly position: number,
    private readonly length: number,
    private readonly spare: number,
  ) {
    Region.spareInUse += spare;
  }

  /** For a map of these bytes, with as much as can be spared of the file and of its growth. */
  static around(heap: Heap, at: number, length: number, size: number, isWritable: boolean): Region {
    const whole = Math.max(size, at + length);
    const growth = isWritable ? WRITER_GROWTH_BYTES : READER_GROWTH_BYTES;
    const share = Math.max(SPARE_BYTES - Region.spareInUse, 0) >> 1;
    const least = whole <= SMALL_FILE_BYTES ? whole - length : 0;
    for (const spare of [Math.max(share, least), least, 0]) {
      const wantedBefore = Math.max(spare >> 1, spare - (whole - at - length));
      const before = Math.min(at, wantedBefore - (wantedBefore % PAGE_BYTES));
      const after = Math.min(spare - before, whole + growth - at - length);
      const address = allocate(heap, before + length + after);
      if (address) {
        return new Region(heap, address, at - before, before + length + after, before + after);
      }
    }
    throw new FileError("ENOMEM");
  }

  holds(position: number, length: number): boolean {
    return this.position <= position && position + length <= this.position + this.length;
  }

  /** A new view each time, since the heap may have grown. */
  memory(position: number, length: number): Uint8Array {
    const start = this.address + position - this.position;
    return this.heap.HEAPU8.subarray(start, start + length);
  }

  retain(): void {
    this.users++;
  }

  release(): void {
    if (--this.users) return;
    this.heap._free(this.address);
    Region.spareInUse -= this.spare;
  }
}
