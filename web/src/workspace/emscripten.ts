// The parts of Emscripten's file system that a back end needs. Its published types leave them out.
import type { OpenFile } from "./open-file";

export interface FsNode {
  id: number;
  name: string;
  mode: number;
  parent: FsNode;
  node_ops: object;
  stream_ops: object;
}

export interface FsStream {
  node: FsNode;
  flags: number;
  position: number;
  /** Common to a descriptor and its duplicates. */
  shared: { file?: OpenFile };
}

export interface Attributes {
  mode?: number;
  size?: number;
  mtime?: number | null;
}

export interface FileSystem {
  ErrnoError: new (errno: number) => Error;
  cwd(): string;
  chdir(path: string): void;
  mkdirTree(path: string): void;
  mount(type: { mount(): FsNode }, options: object, path: string): void;
  createNode(parent: FsNode | null, name: string, mode: number): FsNode;
  destroyNode(node: FsNode): void;
  lookupNode(parent: FsNode, name: string): FsNode;
  open(path: string | FsNode, flags: string | number, mode?: number): FsStream;
  getPath(node: FsNode): string;
  /** An errno, or 0. */
  mayCreate(folder: FsNode, name: string): number;
  mknod(path: string, mode: number, device: number): FsNode;
  rename(from: string, to: string): void;
}

export interface Heap {
  HEAPU8: Uint8Array;
  _emscripten_builtin_memalign(alignment: number, bytes: number): number;
  _free(address: number): void;
}

export interface Runtime {
  FS: FileSystem;
  PATH: { normalize(path: string): string };
  ERRNO_CODES: Record<string, number>;
  registerJsModule(name: string, module: object): void;
  _module: Heap;
}

export const O_ACCESS = 0o3;
export const O_CREAT = 0o100;
export const O_TRUNC = 0o1000;
export const O_APPEND = 0o2000;
export const PROT_WRITE = 2;
export const MAP_PRIVATE = 2;
export const SEEK_CUR = 1;
export const SEEK_END = 2;
