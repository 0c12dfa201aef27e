// What the page may ask of the user's folder. The server supplies it, and so does a static site.
// A path is relative to the opened folder, with "/" between its parts. The folder itself is "".
import type { Host } from "../session/host-calls";

// biome-ignore lint/suspicious/noExplicitAny: notebooks hold arbitrary JSON
export type Json = Record<string, any>;

/** nbformat 4 with every multi-line text joined into one string. Keep the keys you do not know. */
export interface Cell extends Json {
  /** Always there, valid and unique. It is written only to files that may have ids. */
  id: string;
  /** "code", "markdown", "raw", or a type from a later nbformat. */
  cell_type: string;
  source: string;
  metadata: Json;
  /** Code cells only. */
  outputs?: Json[];
  execution_count?: number | null;
  attachments?: Record<string, Json>;
}

export interface Notebook extends Json {
  cells: Cell[];
  metadata: Json;
  nbformat: number;
  nbformat_minor: number;
}

export interface Entry {
  name: string;
  path: string;
  /** A .py file is a "script": `Storage.open` takes it too. */
  kind: "folder" | "notebook" | "script" | "file";
  size: number;
  /** Milliseconds since 1970. */
  modified: number;
}

export interface Trashed extends Entry {
  batch: string;
  /** Milliseconds since 1970. A site's published file has none, and cannot be deleted for good. */
  trashed?: number;
}

export interface Trash {
  /** Gives the batch. */
  add(path: string): Promise<string>;
  list(): Promise<Trashed[]>;
  /** Gives the path, which has a number added if the old one is taken. */
  restore(batch: string): Promise<string>;
  delete(batch: string): Promise<void>;
}

export interface Version {
  /** Milliseconds since 1970. No two versions of a notebook have the same. */
  time: number;
  /** What came after it: another save, or one of the ways to lose text. */
  reason: "saved" | "deletion" | "outside" | "restore";
}

/** Every save adds a version, and older ones are thinned. */
export interface History {
  /** Newest first. */
  list(path: string): Promise<Version[]>;
  read(path: string, time: number): Promise<Notebook>;
  /** Call it before `notebook`, which is the text as of `time`, is replaced. */
  keep(path: string, notebook: Notebook, reason: Version["reason"], time: number): Promise<void>;
  forget(path: string): Promise<void>;
}

/** Work of the user's that is not where they left it. */
export interface Reminder {
  title: string;
  body: string;
  /** The notebook that holds it. */
  path?: string;
  /** Stops it from coming back at the next visit. */
  dismiss?(): Promise<void>;
  /** Throws the work away. */
  discard?(): Promise<void>;
}

export interface Example {
  name: string;
  title: string;
  summary: string;
}

export interface Permission {
  /** A public host, a host on a private network, or a hidden file or folder. */
  kind: "host" | "private-host" | "hidden";
  target: string;
}

export interface PermissionRequest extends Permission {
  /** A whole question for the user, as plain text. */
  question: string;
}

export interface OutsideRequest {
  /** Milliseconds since 1970. */
  time: number;
  method: string;
  url: string;
  purpose: "download" | "package";
  /** The HTTP status, "pending", "not allowed" (nothing was sent), or why it failed. */
  outcome: string;
  sent: number;
  received: number;
}

export type SaveState =
  | { kind: "saved" | "unsaved" | "saving" }
  /** The server is away. The edits are kept in the browser, and saving is tried again. */
  | { kind: "offline"; message: string }
  /** Such as a full disk or a read-only file. The edits are kept in the browser. */
  | { kind: "failed"; message: string }
  /** The file has been deleted or trashed, and only `saveAgain` makes it anew. */
  | { kind: "gone"; message: string };

export interface OpenNotebook {
  /** It changes on a rename, and on a conflict. */
  readonly path: string;
  /** As it was opened, with edits that an earlier visit could not save. */
  readonly notebook: Notebook;
  /** Sentences to show once, such as that a draft was recovered. */
  readonly notices: string[];
  readonly state: SaveState;
  onState: (state: SaveState) => void;
  onMove: () => void;
  /** `original` was changed elsewhere and is left alone. This tab goes on in `copy`. */
  onConflict: (original: string, copy: string) => void;
  /** Call it on every edit or output. It is cheap: `snapshot` runs only when a save is due. */
  changed(snapshot: () => Notebook): void;
  /** Saves now. It never rejects or waits long: the outcome is the state. */
  save(): Promise<SaveState>;
  saveAgain(): Promise<SaveState>;
  /** Follows the file if it has moved. True if it has changed and nothing is unsaved here. */
  isStale(): Promise<boolean>;
  /** Saves what is left, and stops. */
  close(): Promise<void>;
}

export interface KernelHostOptions {
  /** The cells' working directory: the notebook's folder. */
  directory: string;
  /** Shows the question. Without it, the answer is no. `signal` aborts when the cell has moved on. */
  ask?: (request: PermissionRequest, signal: AbortSignal) => Promise<boolean>;
}

/** Every method rejects with a `StorageError`, whose message is fit to show as text. */
export interface Storage {
  readonly folderName: string;
  /** On a static site, changes stay in this browser until they are downloaded. */
  readonly isStatic: boolean;
  readonly trash: Trash;
  readonly history: History;
  /** Files that a cell has written could not be kept after all. */
  onLoss: (cause: string) => void;

  /** Folders first, then by name. */
  list(folder: string): Promise<Entry[]>;
  open(path: string): Promise<OpenNotebook>;
  /** Writes a new notebook under a free name, and gives its path. */
  create(folder: string, name?: string, notebook?: Notebook): Promise<string>;
  /** For downloads and relative images. Show it only in an `<img>`: never navigate to its URL. */
  read(path: string): Promise<Blob>;
  /** Makes missing folders. Without `overwrite`, a taken name is the error "exists". */
  upload(path: string, content: Blob, overwrite?: boolean): Promise<void>;
  makeFolder(path: string): Promise<void>;
  /** It never overwrites. Notebooks follow, in whichever tab they are open. */
  rename(from: string, to: string): Promise<void>;
  /** The file to download: a Jupyter notebook, or a script in percent format. */
  export(notebook: Notebook, format: "ipynb" | "py"): Promise<Blob>;
  /** Also saves the drafts that closed tabs have left. */
  reminders(): Promise<Reminder[]>;

  examples(): Promise<Example[]>;
  /** Gives the copy's path. */
  copyExample(name: string, folder: string): Promise<string>;

  /** Oldest first. */
  outsideRequests(): Promise<OutsideRequest[]>;
  permissions(): Promise<Permission[]>;
  setPermission(permission: Permission, allowed: boolean): Promise<void>;

  /** Files, packages and downloads for one kernel: `new Session({ ...host, input }, options)`. */
  kernelHost(options: KernelHostOptions): Host;
}

/** `name` is the kind: "offline", "exists", "missing", "refused", "broken", "too-large", ... */
export class StorageError extends Error {
  constructor(
    kind: string,
    message: string,
    readonly details: Json = {},
  ) {
    super(message);
    this.name = kind;
  }
}
