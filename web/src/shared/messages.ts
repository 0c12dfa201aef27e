// What the page, the kernel worker and the GPU worker send each other.
import type { Text } from "./outbox";

/** A Jupyter message with its header flattened. `content` has Jupyter's shape for the type. */
export interface Message {
  msg_type: string;
  msg_id?: string;
  parent_id?: string;
  // biome-ignore lint/suspicious/noExplicitAny: the shape depends on msg_type
  content: Record<string, any>;
  metadata?: Record<string, unknown>;
  /** The binary parts of a comm message, in base64. */
  buffers?: string[];
}

export interface KernelOptions {
  /** "auto" asks for the fastest adapter, and "cpu" hides the GPU from the kernel. */
  device: "auto" | "low-power" | "cpu";
  environment: Record<string, string>;
  /** Nobody watches: output is not capped, and no shader is compiled ahead. */
  headless?: boolean;
}

export interface GpuLink {
  port: MessagePort;
  signals: SharedArrayBuffer;
  mailbox: SharedArrayBuffer;
}

export interface KernelLinks {
  gpu: GpuLink;
  hostMailbox: SharedArrayBuffer;
  outbox: SharedArrayBuffer;
}

export type ToKernel =
  | { kind: "start"; links: KernelLinks; options: KernelOptions }
  | { kind: "request"; message: Message }
  | { kind: "interrupt" };

export type KernelNews =
  | { kind: "ready" }
  | { kind: "message"; json: string }
  /** Later text belongs to this request. `long` is text that would not fit in the outbox. */
  | { kind: "text"; parent?: string; long?: Text }
  | { kind: "call"; ticket: number; method: string; json: string; data?: Uint8Array<ArrayBuffer> }
  | { kind: "more"; ticket: number }
  | { kind: "abandon" }
  | { kind: "fatal"; reason: string };

/** `printed` is the text that came before the news. "collect" says that the outbox has text. */
export type FromKernel = (KernelNews & { printed?: Text }) | { kind: "collect" };

export interface Batch {
  serial: number;
  words: Uint32Array<ArrayBuffer>;
  blobs: Uint8Array[];
}

export type ToGpu =
  | { kind: "open"; ticket: number; powerPreference: GPUPowerPreference; portable: boolean }
  | { kind: "submit"; batch: Batch }
  /** `ranges` holds a buffer, an offset and a size for each read. `batch` runs before them. */
  | { kind: "finish"; ticket: number; ranges: number[]; batch?: Batch };

/** Report of tablab/_gpu/executor.py. */
export interface GpuReport {
  failures: { batch: number; kind: string; message: string }[];
  compilations: { pipeline: number; milliseconds: number; error: string | null }[];
  lost: string | null;
}
