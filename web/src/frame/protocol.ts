// What the page and an output's sandboxed frame send each other. The page trusts none of it.

export type State = Record<string, unknown>;
export type Buffers = (ArrayBuffer | ArrayBufferView)[];

/** The first message, with the port for all later ones. `widget` is an anywidget's state. */
export interface Content {
  html: string;
  widget?: State;
}

export interface Resource {
  /** Where the redirects ended. */
  url: string;
  bytes: Uint8Array<ArrayBuffer>;
}

export type ToFrame =
  | { kind: "resource"; ticket: number; resource?: Resource }
  | { kind: "state"; state: State }
  | { kind: "custom"; content: unknown; buffers: Buffers };

export type FromFrame =
  | { kind: "height"; height: number }
  /** Data is never taken from the cache. */
  | { kind: "load"; ticket: number; url: string; isData: boolean }
  | { kind: "picture"; png: string }
  | { kind: "state"; state: State }
  | { kind: "custom"; content: unknown; buffers: Buffers };
