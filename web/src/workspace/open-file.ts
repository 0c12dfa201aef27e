// A file that cell code has open. Writes go straight to the disk, and reads run ahead.
import { FileError, type FileInfo } from "./calls";
import type { RemoteFiles } from "./remote-files";

export const FIRST_READ_BYTES = 256 << 10;
const LARGEST_CALL_BYTES = 8 << 20;
const LARGEST_ORPHAN_BYTES = 256 << 20;

export class OpenFile {
  /** The descriptors that share it. */
  users = 1;
  private ahead: Uint8Array;
  private aheadStart = 0;
  private generation: number;
  private stride = FIRST_READ_BYTES;
  /** The content, once the file has lost its name. Null if it was too large to keep. */
  private orphan: Uint8Array | null | undefined;

  constructor(
    private readonly files: RemoteFiles,
    private readonly stopRequested: () => boolean,
    public path: string,
    private readonly opened: FileInfo,
    head: Uint8Array = new Uint8Array(),
  ) {
    this.ahead = head;
    this.generation = files.generation;
  }

  get hasName(): boolean {
    return this.orphan === undefined;
  }

  info(): FileInfo {
    if (!this.hasName) return { ...this.opened, size: this.orphan?.length ?? this.opened.size };
    return this.files.stat(this.path) ?? this.opened;
  }

  read(target: Uint8Array, position: number): number {
    if (!this.hasName) return copy(this.orphanBytes().subarray(position), target);
    let done = 0;
    while (done < target.length && !(done > 0 && this.stopRequested())) {
      const bytes = this.bytesFrom(position + done, target.length - done);
      if (!bytes.length) break;
      done += copy(bytes, target.subarray(done));
    }
    return done;
  }

  /** As `read`, past anything that was read ahead. */
  readAfresh(target: Uint8Array, position: number): void {
    this.generation = -1;
    if (this.read(target, position) < target.length && this.stopRequested()) {
      throw new FileError("EINTR");
    }
  }

  isSameAs(other: OpenFile): boolean {
    const haveOneName = this.hasName && other.hasName && this.path === other.path;
    return this === other || (haveOneName && this.opened.identity === other.opened.identity);
  }

  write(source: Uint8Array, position: number, appends: boolean): number {
    if (!this.hasName) {
      this.resize(Math.max(this.orphanBytes().length, position + source.length));
      return copy(source, this.orphanBytes().subarray(position));
    }
    let done = 0;
    while (done < source.length && !(done > 0 && this.stopRequested())) {
      const part = source.subarray(done, done + LARGEST_CALL_BYTES);
      this.files.write(this.path, appends ? null : position + done, part);
      done += part.length;
    }
    return done;
  }

  resize(size: number): void {
    if (this.hasName) {
      this.files.change(this.path, { size });
      return;
    }
    const old = this.orphanBytes();
    if (size > old.buffer.byteLength) {
      this.orphan = new Uint8Array(new ArrayBuffer(Math.max(size, 2 * old.length)), 0, size);
      this.orphan.set(old);
    } else {
      old.fill(0, size);
      this.orphan = new Uint8Array(old.buffer, 0, size);
    }
  }

  /** An open file outlives its name, as `tempfile` expects. Call the result once the name is gone. */
  prepareToLoseName(): () => void {
    const { size } = this.info();
    const content = size <= LARGEST_ORPHAN_BYTES ? new Uint8Array(size) : null;
    const isWhole = content && this.isCurrent() && this.read(content, 0) === size;
    return () => {
      this.orphan = isWhole ? content : null;
    };
  }

  private isCurrent(): boolean {
    return this.files.stat(this.path)?.identity === this.opened.identity;
  }

  private bytesFrom(position: number, wanted: number): Uint8Array {
    const offset = position - this.aheadStart;
    if (this.generation === this.files.generation && offset >= 0) {
      if (offset < this.ahead.length) return this.ahead.subarray(offset);
      const isAtEnd = this.files.isFresh(this.path) && position === this.info().size;
      if (isAtEnd && this.isCurrent()) return new Uint8Array();
    }
    const isSequential = offset === this.ahead.length;
    this.stride = isSequential ? Math.min(this.stride * 2, LARGEST_CALL_BYTES) : FIRST_READ_BYTES;
    const length = Math.min(Math.max(wanted, this.stride), LARGEST_CALL_BYTES);
    const { info, data } = this.files.read(this.path, position, length);
    // Going on in another file would join the halves of two.
    if (info?.identity !== this.opened.identity) throw new FileError("ESTALE");
    [this.ahead, this.aheadStart, this.generation] = [data, position, this.files.generation];
    return data;
  }

  private orphanBytes(): Uint8Array {
    if (!this.orphan) throw new FileError("ESTALE");
    return this.orphan;
  }
}

function copy(source: Uint8Array, target: Uint8Array): number {
  const part = source.subarray(0, target.length);
  target.set(part);
  return part.length;
}
