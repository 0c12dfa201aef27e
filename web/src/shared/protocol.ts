// The contents of the kernel's messages. Names and shapes are Jupyter's wherever it has one.

export type MimeBundle = Record<string, unknown>;

export interface Display {
  data: MimeBundle;
  metadata: Record<string, unknown>;
  transient?: { display_id?: string };
}

export type OutputMessage =
  | { msg_type: "stream"; content: { name: "stdout" | "stderr"; text: string } }
  | { msg_type: "display_data"; content: Display }
  | { msg_type: "execute_result"; content: Display & { execution_count: number } }
  | { msg_type: "error"; content: { ename: string; evalue: string; traceback: string[] } }
  | { msg_type: "clear_output"; content: { wait: boolean } };

/** An output as an .ipynb file stores it. */
export type StoredOutput =
  | { output_type: "stream"; name: "stdout" | "stderr"; text: string }
  | { output_type: "display_data"; data: MimeBundle; metadata: Record<string, unknown> }
  | {
      output_type: "execute_result";
      data: MimeBundle;
      metadata: Record<string, unknown>;
      execution_count: number | null;
    }
  | { output_type: "error"; ename: string; evalue: string; traceback: string[] };

export type Payload =
  /** The answer to `obj?`: ANSI text under text/plain. */
  | { source: "page"; data: MimeBundle }
  /** From `%load`: text for this cell, or for a new one below it. */
  | { source: "set_next_input"; text: string; replace: boolean };

export interface ExecuteReply {
  status: "ok" | "error";
  execution_count: number;
  /** Time in the kernel, with the wait for the GPU. */
  seconds: number;
  payload: Payload[];
  ename?: string;
  evalue?: string;
}

/** Positions count UTF-16 units, as JavaScript strings do. */
export interface Completions {
  cursor_start: number;
  cursor_end: number;
  /** `type` is "function", "class", "module", "instance", "keyword", "param", "path", ... */
  matches: { text: string; type: string }[];
}

export interface Inspection {
  found: boolean;
  /** Plain text such as "zeros(shape, dtype=float)", or "" when it is unknown. */
  signature: string;
  docstring: string;
}

export interface Variable {
  name: string;
  type: string;
  /** Empty where the value has none. */
  shape: string;
  dtype: string;
  device: string;
  bytes: number | null;
  /** A short text for plain values. Nothing is read back from the GPU to make it. */
  preview: string;
}

export interface AdapterInfo {
  name: string;
  vendor: string;
  is_software: boolean;
  features: string[];
  limits: Record<string, number>;
}

export interface KernelInfo {
  python: string;
  /** Null when the browser has no WebGPU or the GPU is turned off. */
  adapter: AdapterInfo | null;
}

export interface Figures {
  /** The size of Python's heap, which never shrinks and ends at 4 GiB. */
  python_bytes: number;
  /** The threads that are at work for the user, which Stop would end. */
  threads: number;
  gpu_bytes: number;
  dispatches: number;
  pipeline_hits: number;
  pipeline_misses: number;
}
