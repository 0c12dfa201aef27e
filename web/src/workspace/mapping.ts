// Shared memory maps. Wasm has no page faults, so a map is a copy, which is kept in step with its
// file at each read, write and flush. Only bytes that were changed in the map are written back.
import { FileError } from "./calls";
import type { OpenFile } from "./open-file";
import type { Region } from "./region";

const BLOCK_BYTES = 1 << 20;
const ZEROS = new Uint8Array(BLOCK_BYTES);

export class Mapping {
  /** Each block as the file last had it. A read-only map keeps none. */
  private readonly clean: Uint8Array[] = [];

  /** The region has just been given these bytes of the file. */
  constructor(
    readonly file: OpenFile,
    readonly region: Region,
    readonly position: number,
    readonly length: number,
    readonly isWritable: boolean,
  ) {
    for (let start = 0; isWritable && start < length; start += BLOCK_BYTES) {
      const block = this.memory().subarray(start, start + BLOCK_BYTES);
      this.clean.push(firstDifference(block, ZEROS) < 0 ? ZEROS : block.slice());
    }
  }

  memory(): Uint8Array {
    return this.region.memory(this.position, this.length);
  }

  overlaps(position: number, length: number): boolean {
    return position < this.position + this.length && this.position < position + length;
  }

  /** Writes back the changes between two positions of the file, and tells `onChange` each run. */
  flush(from: number, to: number, onChange: (position: number, bytes: Uint8Array) => void): void {
    const memory = this.memory();
    const end = this.clean.length ? Math.min(to - this.position, memory.length) : 0;
    for (let start = Math.max(from - this.position, 0); start < end; ) {
      const within = start % BLOCK_BYTES;
      const part = memory.subarray(start, Math.min(end, start - within + BLOCK_BYTES));
      const clean = this.clean[Math.floor(start / BLOCK_BYTES)].subarray(within);
      const first = firstDifference(part, clean);
      if (first >= 0) {
        const position = this.position + start + first;
        const changed = part.subarray(first);
        this.writeRuns(position, changed, changedRuns(changed, clean.subarray(first)), onChange);
        this.noteClean(start, part);
      }
      start += part.length;
    }
  }

  /** The file now has these bytes. */
  receive(position: number, bytes: Uint8Array): void {
    const memory = this.memory();
    const start = Math.max(position - this.position, 0);
    const end = Math.min(position + bytes.length - this.position, memory.length);
    if (start >= end) return;
    const skipped = this.position + start - position;
    memory.set(bytes.subarray(skipped, skipped + end - start), start);
    if (this.clean.length) this.noteClean(start, memory.subarray(start, end));
  }

  /** One write, however many runs: the gaps are filled with what the file has there now. */
  private writeRuns(
    position: number,
    bytes: Uint8Array,
    runs: number[],
    onChange: (position: number, bytes: Uint8Array) => void,
  ): void {
    const merged = new Uint8Array(runs[runs.length - 1]);
    if (runs.length > 2) this.file.readAfresh(merged, position);
    for (let run = 0; run < runs.length; run += 2) {
      for (let at = runs[run]; at < runs[run + 1]; at++) merged[at] = bytes[at];
    }
    if (this.file.write(merged, position, false) < merged.length) throw new FileError("EINTR");
    for (let run = 0; run < runs.length; run += 2) {
      onChange(position + runs[run], bytes.subarray(runs[run], runs[run + 1]));
    }
  }

  private noteClean(start: number, bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length; ) {
      const index = Math.floor((start + done) / BLOCK_BYTES);
      const within = (start + done) % BLOCK_BYTES;
      const part = bytes.subarray(done, done + BLOCK_BYTES - within);
      if (this.clean[index] === ZEROS) this.clean[index] = ZEROS.slice();
      this.clean[index].set(part, within);
      done += part.length;
    }
  }
}

export class Mappings {
  private readonly all = new Set<Mapping>();
  private wasWriteMissed = false;

  add(mapping: Mapping): void {
    this.all.add(mapping);
  }

  /** Maps with one address cannot be told apart, so those that cannot write come first. */
  at(address: number): Mapping[] {
    return [...this.all]
      .filter((mapping) => mapping.memory().byteOffset === address)
      .sort((a, b) => Number(a.isWritable) - Number(b.isWritable));
  }

  /** One with room for these bytes, and if it can be, that of a map which has some of them. */
  regionFor(file: OpenFile, position: number, length: number): Region | undefined {
    const fitting = this.of(file).filter(({ region }) => region.holds(position, length));
    return (fitting.find((each) => each.overlaps(position, length)) ?? fitting[0])?.region;
  }

  remove(mapping: Mapping): void {
    this.all.delete(mapping);
  }

  /** Fails, once, if a map has shown old bytes because it could not share a writer's memory. */
  checkWritesWereSeen(): void {
    if (!this.wasWriteMissed) return;
    this.wasWriteMissed = false;
    throw new FileError("EBUSY");
  }

  /** Before these bytes of the file are read. */
  flushRange(file: OpenFile, position: number, length: number): void {
    for (const mapping of this.of(file)) this.flush(mapping, position, position + length);
  }

  flushAll(): void {
    for (const mapping of this.all) this.flush(mapping);
  }

  flush(mapping: Mapping, from = 0, to = Number.POSITIVE_INFINITY): void {
    const others = this.of(mapping.file).filter((other) => other !== mapping);
    mapping.flush(from, to, (position, bytes) => {
      for (const other of others) {
        if (!other.overlaps(position, bytes.length)) continue;
        this.wasWriteMissed ||= other.region !== mapping.region;
        other.receive(position, bytes);
      }
    });
  }

  /** After these bytes of the file were written. */
  receive(file: OpenFile, position: number, bytes: Uint8Array): void {
    for (const mapping of this.of(file)) mapping.receive(position, bytes);
  }

  private of(file: OpenFile): Mapping[] {
    return [...this.all].filter((mapping) => mapping.file.isSameAs(file));
  }
}

/** -1 if `clean` starts with `bytes`. */
function firstDifference(bytes: Uint8Array, clean: Uint8Array): number {
  let at = 0;
  if (bytes.byteOffset % 4 === 0 && clean.byteOffset % 4 === 0) {
    const count = bytes.length >> 2;
    const [ours, theirs] = [bytes, clean].map((x) => new Int32Array(x.buffer, x.byteOffset, count));
    while (at < count && ours[at] === theirs[at]) at++;
    at *= 4;
  }
  while (at < bytes.length && bytes[at] === clean[at]) at++;
  return at < bytes.length ? at : -1;
}

/** The start and the end of each, one after the other. */
function changedRuns(bytes: Uint8Array, clean: Uint8Array): number[] {
  const runs: number[] = [];
  for (let at = 0; at <= bytes.length; at++) {
    const differs = at < bytes.length && bytes[at] !== clean[at];
    if (differs !== (runs.length % 2 === 1)) runs.push(at);
  }
  return runs;
}

type SystemCall = (address: number, length: number, ...rest: unknown[]) => number;
type MapCall = (address: number, length: number) => number | undefined;

/** Set by the mount. It gives a status for a map of its own, and undefined for any other. */
export const mapCalls: Record<string, MapCall | undefined> = {};

/** Emscripten tells a file system neither a map's address nor the end of a read-only one. */
export function interceptMapCalls(imports: object): void {
  for (const name of ["_msync_js", "_munmap_js"]) {
    const standard: SystemCall = Reflect.get(imports, name);
    const call: SystemCall = (address, length, ...rest) =>
      mapCalls[name]?.(address >>> 0, length >>> 0) ?? standard(address, length, ...rest);
    Reflect.set(imports, name, Object.assign(call, standard));
  }
}
