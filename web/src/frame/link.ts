// The frame's line to the page, which is its only way to anything outside.
import type { FromFrame, Resource, ToFrame } from "./protocol";

let port: MessagePort;
let tickets = 0;

export function connect(toPage: MessagePort): void {
  port = toPage;
  port.start();
}

export const tell = (message: FromFrame) => port.postMessage(message);

export function listen(listener: (message: ToFrame) => void, signal?: AbortSignal): void {
  port.addEventListener("message", ({ data }) => listener(data), { signal });
}

/** The page asks for the user's permission, and says why if it fails. */
export function load(url: string, isData = false): Promise<Resource> {
  const [ticket, waiting] = [++tickets, new AbortController()];
  tell({ kind: "load", ticket, url, isData });
  return new Promise((resolve, reject) =>
    listen((message) => {
      if (message.kind !== "resource" || message.ticket !== ticket) return;
      waiting.abort();
      if (message.resource) resolve(message.resource);
      else reject(new TypeError(`${url} was not loaded`));
    }, waiting.signal),
  );
}

export const textOf = ({ bytes }: Resource) => new TextDecoder().decode(bytes);

export const scriptUrl = (source: BlobPart) =>
  URL.createObjectURL(new Blob([source], { type: "text/javascript;charset=utf-8" }));

/** The whole address, if `address` is one on the web. */
export function remote(address: unknown): string | undefined {
  const text = String(address).trim();
  return /^(https?:)?\/\//i.test(text) ? URL.parse(text, "https://host")?.href : undefined;
}
