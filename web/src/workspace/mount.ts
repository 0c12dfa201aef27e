// Mounts the opened folder in Pyodide. Nothing is fetched until Python, or C code, asks for it.
import type { BlockingCall } from "../kernel/host-bridge";
import { FileError, type FileInfo, FOLDER_MODE, isFolder, isWithin, joinPath } from "./calls";
import {
  type Attributes,
  type FsNode,
  type FsStream,
  MAP_PRIVATE,
  O_ACCESS,
  O_APPEND,
  O_CREAT,
  O_TRUNC,
  PROT_WRITE,
  type Runtime,
  SEEK_CUR,
  SEEK_END,
} from "./emscripten";
import { Mapping, Mappings, mapCalls } from "./mapping";
import { FIRST_READ_BYTES, OpenFile } from "./open-file";
import { allocate, Region } from "./region";
import { RemoteFiles } from "./remote-files";
import { confineWrites } from "./scratch";

/** Colab's working directory, which many notebooks spell out. */
const MOUNT_POINT = "/content";
const DEVICE_NUMBER = 2;
const BLOCK_BYTES = 4096;

interface HostBridge {
  blockingCall: BlockingCall;
  stopRequested(): boolean;
  waits(): number;
}

export function mountWorkspace(pyodide: object, host: HostBridge): void {
  const runtime = pyodide as Runtime;
  const files = new RemoteFiles(host.blockingCall, host.waits);
  const backend = new Backend(runtime, files, host);
  backend.mount();
  runtime.registerJsModule("_tablab_files", {
    allowSystemWrites: confineWrites(runtime, MOUNT_POINT),
    flushMaps: () =>
      backend.statusOf(() => {
        backend.mappings.flushAll();
        backend.mappings.checkWritesWereSeen();
      }),
    unentered: () => [...files.locked.unentered],
    overlookLocked(isOverlooked: boolean): boolean {
      const before = files.locked.isOverlooked;
      files.locked.isOverlooked = isOverlooked;
      return before;
    },
  });
  // So each request from the page starts with a fresh look at the disk.
  self.addEventListener("message", () => files.forgetAll());
}

const pathOf = (node: FsNode): string =>
  node.parent === node ? "" : joinPath(pathOf(node.parent), node.name);

const bytesOf = (heap: Int8Array, offset: number, length: number) =>
  new Uint8Array(heap.buffer, heap.byteOffset + offset, length);

function fail(code: string): never {
  throw new FileError(code);
}

class Backend {
  readonly mappings = new Mappings();
  private readonly nodeOperations: object;
  private readonly streamOperations: object;
  private readonly openFiles = new Set<OpenFile>();
  /** Set during `open`: the first bytes, which came with the look-up, or a new file's mode. */
  private opening: { head?: Uint8Array; mode?: number } | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly files: RemoteFiles,
    private readonly host: HostBridge,
  ) {
    this.nodeOperations = this.makeNodeOperations();
    this.streamOperations = this.makeStreamOperations();
  }

  mount(): void {
    const { FS } = this.runtime;
    FS.mkdirTree(MOUNT_POINT);
    FS.mount({ mount: () => this.createNode(null, "/", FOLDER_MODE) }, {}, MOUNT_POINT);
    Object.assign(FS, this.withErrno(this.pathOperations()));
    mapCalls._msync_js = (address) => {
      const found = this.mappings.at(address);
      if (!found.length) return undefined;
      return this.statusOf(() => {
        for (const mapping of found) this.mappings.flush(mapping);
        this.mappings.checkWritesWereSeen();
      });
    };
    mapCalls._munmap_js = (address, length) => {
      const found = this.mappings.at(address).filter((mapping) => mapping.length === length);
      if (!found.length) return undefined;
      const status = this.statusOf(() => {
        for (const mapping of found) this.mappings.flush(mapping);
      });
      this.mappings.remove(found[0]);
      found[0].region.release();
      this.release(found[0].file);
      return status;
    };
  }

  /** As a system call gives it: 0, or minus an errno. */
  statusOf(action: () => void): number {
    try {
      action();
      return 0;
    } catch (error) {
      return -this.errnoOf(error);
    }
  }

  /** Emscripten trusts its cache of names for ever, so these look at the disk before it does. */
  private pathOperations() {
    const { lookupNode, open, mknod, rename } = this.runtime.FS;
    return {
      lookupNode: (parent: FsNode, name: string) => {
        if (parent.node_ops !== this.nodeOperations) return lookupNode(parent, name);
        if (!isFolder(parent.mode)) fail("ENOTDIR");
        const { mode } = this.files.lookup(joinPath(pathOf(parent), name)) ?? fail("ENOENT");
        const node = lookupNode(parent, name);
        if (isFolder(node.mode) === isFolder(mode)) return node;
        this.runtime.FS.destroyNode(node);
        return this.createNode(parent, name, mode);
      },
      open: (target: string | FsNode, flags: string | number, mode = 0o666) => {
        const path = typeof target === "string" && this.inFolder(target);
        if (!path) return open(target, flags, mode);
        if (typeof flags === "number" && !(flags & (O_ACCESS | O_CREAT | O_TRUNC))) {
          this.opening = { head: this.files.open(path, FIRST_READ_BYTES) };
        } else {
          this.files.refresh(path, "create");
          this.opening = { mode };
        }
        try {
          return open(target, flags, mode);
        } finally {
          this.opening = undefined;
        }
      },
      mknod: (target: string, mode: number, device: number) => {
        if (!this.opening) this.lookAgain(target, "create");
        return mknod(target, mode, device);
      },
      rename: (from: string, to: string) => {
        this.lookAgain(from, "use");
        this.lookAgain(to, "create");
        rename(from, to);
      },
    };
  }

  private makeNodeOperations() {
    return this.withErrno({
      getattr: (node: FsNode) => describe(node, this.files.stat(pathOf(node)) ?? fail("ENOENT")),
      setattr: (node: FsNode, attributes: Attributes) => this.change(pathOf(node), attributes),
      lookup: (parent: FsNode, name: string) => {
        const { mode } = this.files.lookup(joinPath(pathOf(parent), name)) ?? fail("ENOENT");
        return this.createNode(parent, name, mode);
      },
      statfs: () => {
        const { total, used = 0, free = 0 } = this.files.diskUsage();
        const count = (bytes: number) => Math.floor(bytes / BLOCK_BYTES);
        if (total === undefined) return {};
        return { blocks: count(total), bfree: count(total - used), bavail: count(free) };
      },
      readdir: (node: FsNode) => [".", "..", ...this.files.list(pathOf(node))],
      mknod: (parent: FsNode, name: string, mode: number) => {
        const permissions = (this.opening?.mode ?? mode) & 0o777;
        this.files.create(joinPath(pathOf(parent), name), (mode & ~0o7777) | permissions);
        return this.createNode(parent, name, mode);
      },
      rename: (node: FsNode, parent: FsNode, name: string) => {
        const [from, to] = [pathOf(node), joinPath(pathOf(parent), name)];
        this.dropName(to, () => this.files.rename(from, to, isFolder(node.mode)));
        for (const file of this.openFiles) {
          if (isWithin(file.path, from)) file.path = to + file.path.slice(from.length);
        }
        node.name = name;
      },
      unlink: (parent: FsNode, name: string) => {
        const path = joinPath(pathOf(parent), name);
        this.dropName(path, () => this.files.remove(path, false));
      },
      rmdir: (parent: FsNode, name: string) =>
        this.files.remove(joinPath(pathOf(parent), name), true),
    });
  }

  private makeStreamOperations() {
    const fileOf = (stream: FsStream) => stream.shared.file ?? fail("EISDIR");
    return this.withErrno({
      open: (stream: FsStream) => {
        if (isFolder(stream.node.mode)) return;
        const path = pathOf(stream.node);
        const info = this.files.lookup(path) ?? fail("ENOENT");
        const { stopRequested } = this.host;
        stream.shared.file = new OpenFile(
          this.files,
          stopRequested,
          path,
          info,
          this.opening?.head,
        );
        this.openFiles.add(stream.shared.file);
      },
      dup: (stream: FsStream) => {
        if (stream.shared.file) stream.shared.file.users++;
      },
      close: ({ shared: { file } }: FsStream) => {
        if (file) this.release(file);
      },
      getattr: ({ node, shared: { file } }: FsStream) =>
        describe(node, file?.info() ?? this.files.stat(pathOf(node)) ?? fail("ENOENT")),
      setattr: ({ node, shared: { file } }: FsStream, attributes: Attributes) => {
        if (file && attributes.size !== undefined) file.resize(attributes.size);
        else if (file?.hasName !== false) this.change(pathOf(node), attributes);
      },
      read: (stream: FsStream, heap: Int8Array, offset: number, length: number, at: number) => {
        this.mappings.flushRange(fileOf(stream), at, length);
        return fileOf(stream).read(bytesOf(heap, offset, length), at);
      },
      write: (stream: FsStream, heap: Int8Array, offset: number, length: number, at: number) => {
        const [file, bytes] = [fileOf(stream), bytesOf(heap, offset, length)];
        const written = file.write(bytes, at, (stream.flags & O_APPEND) !== 0);
        this.mappings.receive(file, at, bytes.subarray(0, written));
        return written;
      },
      llseek: (stream: FsStream, offset: number, whence: number) => {
        let position = offset;
        if (whence === SEEK_CUR) position += stream.position;
        if (whence === SEEK_END) position += fileOf(stream).info().size;
        return position < 0 ? fail("EINVAL") : position;
      },
      fsync: ({ shared: { file } }: FsStream) => {
        if (file) this.mappings.flushRange(file, 0, Number.POSITIVE_INFINITY);
        if (file?.hasName) this.files.sync(file.path);
        return 0;
      },
      mmap: (stream: FsStream, length: number, at: number, protection: number, flags: number) => {
        const file = fileOf(stream);
        if (flags & MAP_PRIVATE) return { ptr: this.copy(file, at, length), allocated: true };
        const ptr = this.share(file, at, length, (protection & PROT_WRITE) !== 0);
        return { ptr, allocated: false };
      },
    });
  }

  private load(file: OpenFile, position: number, memory: Uint8Array): void {
    this.mappings.flushRange(file, position, memory.length);
    const count = file.read(memory, position);
    if (count < memory.length && this.host.stopRequested()) fail("EINTR");
    memory.fill(0, count);
  }

  /** The address of a copy of these bytes that is the caller's own. */
  private copy(file: OpenFile, at: number, length: number): number {
    const heap = this.runtime._module;
    const address = allocate(heap, length) || fail("ENOMEM");
    try {
      this.load(file, at, heap.HEAPU8.subarray(address, address + length));
    } catch (error) {
      heap._free(address);
      throw error;
    }
    return address;
  }

  /** The address of these bytes, in memory that other maps of the file use too. */
  private share(file: OpenFile, at: number, length: number, isWritable: boolean): number {
    const region =
      this.mappings.regionFor(file, at, length) ??
      Region.around(this.runtime._module, at, length, file.info().size, isWritable);
    const memory = region.memory(at, length);
    region.retain();
    try {
      this.load(file, at, memory);
      // What another program wrote has now reached the earlier maps, and is no change of theirs.
      this.mappings.receive(file, at, memory);
      this.mappings.add(new Mapping(file, region, at, length, isWritable));
    } catch (error) {
      region.release();
      throw error;
    }
    file.users++;
    return memory.byteOffset;
  }

  private release(file: OpenFile): void {
    if (--file.users === 0) this.openFiles.delete(file);
  }

  private createNode(parent: FsNode | null, name: string, mode: number): FsNode {
    // The disk decides what may be read or written, so Emscripten's own checks must all pass.
    const node = this.runtime.FS.createNode(parent, name, mode | 0o777);
    node.node_ops = this.nodeOperations;
    node.stream_ops = this.streamOperations;
    return node;
  }

  private change(path: string, { size, mode, mtime }: Attributes): void {
    // Emscripten sets the mode of a file that it has just made, which would undo the user's umask.
    if (this.opening && size === undefined) return;
    this.files.change(path, { size, mode, modified: mtime ?? undefined });
  }

  private dropName(path: string, drop: () => void): void {
    const losing = [...this.openFiles].filter((file) => file.hasName && file.path === path);
    const finishers = losing.map((file) => file.prepareToLoseName());
    drop();
    for (const finish of finishers) finish();
  }

  private lookAgain(target: string, intent: "use" | "create"): void {
    const path = this.inFolder(target);
    if (path) this.files.refresh(path, intent);
  }

  /** The path from the opened folder, if `target` is below it. */
  private inFolder(target: string): string | undefined {
    const { FS, PATH } = this.runtime;
    const absolute = PATH.normalize(target.startsWith("/") ? target : `${FS.cwd()}/${target}`);
    if (!absolute.startsWith(`${MOUNT_POINT}/`)) return undefined;
    return absolute.slice(MOUNT_POINT.length + 1).replace(/\/$/, "");
  }

  /** Any other exception that leaves a system call ends the interpreter. */
  private withErrno(operations: Record<string, (...args: never[]) => unknown>): object {
    const { FS } = this.runtime;
    const guard =
      (operation: (...args: never[]) => unknown) =>
      (...args: never[]) => {
        try {
          return operation(...args);
        } catch (error) {
          throw new FS.ErrnoError(this.errnoOf(error));
        }
      };
    return Object.fromEntries(Object.entries(operations).map(([name, run]) => [name, guard(run)]));
  }

  private errnoOf(error: unknown): number {
    const { ERRNO_CODES } = this.runtime;
    if (error instanceof RangeError) return ERRNO_CODES.ENOMEM;
    if (!(error instanceof FileError)) throw error;
    return ERRNO_CODES[error.name] ?? ERRNO_CODES.EIO;
  }
}

function describe(node: FsNode, { mode, size, modified }: FileInfo) {
  const time = new Date(modified);
  const owner = { uid: 0, gid: 0, rdev: 0, nlink: 1 };
  const times = { atime: time, mtime: time, ctime: time };
  const blocks = { blksize: BLOCK_BYTES, blocks: Math.ceil(size / 512) };
  return { dev: DEVICE_NUMBER, ino: node.id, mode, size, ...owner, ...times, ...blocks };
}
