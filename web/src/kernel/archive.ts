// Shows a ZIP archive as files. Each is unpacked when it is first read, and most never are.
import { inflateSync } from "fflate";
import type { PyodideAPI } from "pyodide";

/** SOURCE_TIME of packaging/kernel_image.py, for which the archive's bytecode is valid. */
const SOURCE_TIME_MS = 1e12;
const FOLDER_MODE = 0o040777;
const FILE_MODE = 0o100666;
const END_RECORD_BYTES = 22;
const ENTRY_BYTES = 46;
const LOCAL_HEADER_BYTES = 30;

interface Entry {
  path: string;
  size: number;
  read(): Uint8Array;
}

/** A node of Emscripten's in-memory file system. */
interface MemoryNode {
  contents: unknown;
  usedBytes: number;
  mtime: number;
}

interface MemoryFileSystem {
  createNode(parent: MemoryNode, name: string, mode: number, device: 0): MemoryNode;
}

/** Reads only what our own build and Pyodide's write: no archive comment, no ZIP64, no encryption. */
function* entries(archive: ArrayBuffer): Generator<Entry> {
  const view = new DataView(archive);
  const u16 = (at: number) => view.getUint16(at, true);
  const u32 = (at: number) => view.getUint32(at, true);
  const decoder = new TextDecoder();
  const end = archive.byteLength - END_RECORD_BYTES;
  for (let next = u32(end + 16); next < end; ) {
    const at = next;
    const size = u32(at + 24);
    yield {
      path: decoder.decode(new Uint8Array(archive, at + ENTRY_BYTES, u16(at + 28))),
      size,
      read() {
        const header = u32(at + 42);
        const start = header + LOCAL_HEADER_BYTES + u16(header + 26) + u16(header + 28);
        const stored = new Uint8Array(archive, start, u32(at + 20));
        return u16(at + 10) ? inflateSync(stored, { out: new Uint8Array(size) }) : stored;
      },
    };
    next += ENTRY_BYTES + u16(at + 28) + u16(at + 30) + u16(at + 32);
  }
}

const readers = new WeakMap<MemoryNode, Entry>();
const lazyContents: PropertyDescriptor & ThisType<MemoryNode> = {
  configurable: true,
  get() {
    this.contents = readers.get(this)?.read();
    return this.contents;
  },
  set(value: Uint8Array) {
    Object.defineProperty(this, "contents", { value, writable: true });
  },
};

export function mountArchive(FS: PyodideAPI["FS"], archive: ArrayBuffer, root: string): void {
  const { MEMFS } = (FS as unknown as { filesystems: { MEMFS: MemoryFileSystem } }).filesystems;
  const folders = new Map([["", FS.lookupPath(root, {}).node as unknown as MemoryNode]]);

  function place(path: string, mode: number): MemoryNode {
    const slash = path.lastIndexOf("/");
    const parent = folder(path.slice(0, Math.max(slash, 0)));
    const name = path.slice(slash + 1);
    const siblings = parent.contents as Record<string, MemoryNode>;
    return Object.hasOwn(siblings, name) ? siblings[name] : MEMFS.createNode(parent, name, mode, 0);
  }

  function folder(path: string): MemoryNode {
    const node = folders.get(path) ?? place(path, FOLDER_MODE);
    folders.set(path, node);
    return node;
  }

  for (const entry of entries(archive)) {
    if (entry.path.endsWith("/")) continue;
    const node = place(entry.path, FILE_MODE);
    node.usedBytes = entry.size;
    node.mtime = SOURCE_TIME_MS;
    readers.set(node, entry);
    Object.defineProperty(node, "contents", lazyContents);
  }
}
