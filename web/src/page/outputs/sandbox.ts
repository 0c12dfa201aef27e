// The frame in which an output's scripts run. ../../frame is the other end.
import { Play } from "lucide";
import type { Content, FromFrame, ToFrame } from "../../frame/protocol";
import type { CallHost } from "../../session/host-calls";
import { isStaticSite } from "../../storage";
import { box, button, element, fill } from "../ui/dom";
import { messageOf } from "../ui/format";
import { ICON_STYLES } from "./icon-styles";

const MAX_FRAME_HEIGHT = 4000;
const MAX_PICTURE_CHARACTERS = 8 << 20;
const SEAL_CHECK_MS = 15_000;
const UNSEALED_NOTE =
  "This output contains a script, which has not run. This browser cannot keep a script from " +
  "using WebRTC, by which it could send what the output holds to another computer.";
const SAVED_NOTE = "This saved output contains a script, which has not run.";

const PREAMBLE = `<!doctype html>
  <style>html { overflow-y: hidden } body { margin: 0; display: flow-root; font: 14px system-ui } ${ICON_STYLES}</style>`;

export interface Sandboxed {
  content(): Content;
  callHost: CallHost;
  signal: AbortSignal;
  /** Gets what the frame shows, as a PNG in base64. */
  onPicture(png: string): void;
  /** For a widget: gets a way to the frame, and gives what takes the frame's messages. */
  connect?(send: (message: ToFrame) => void): (message: FromFrame) => void;
}

/** The frame has no origin, and its own policy forbids every request. */
function emptyFrame(): HTMLIFrameElement {
  const frame = element("iframe", {
    sandbox: "allow-scripts",
    src: "assets/web/frame.html",
    title: "Active output",
  });
  // The attribute would keep the frame from the service worker, whose policy is the same sandbox.
  if (isStaticSite) frame.removeAttribute("sandbox");
  return frame;
}

let sealCheck: Promise<boolean> | undefined;

/** Whether this browser keeps a frame from WebRTC. No output's script runs in the frame asked. */
function framesAreSealed(): Promise<boolean> {
  sealCheck ??= new Promise((resolve) => {
    const frame = Object.assign(emptyFrame(), { hidden: true });
    const listening = new AbortController();
    const finish = (isSealed: boolean) => {
      listening.abort();
      frame.remove();
      resolve(isSealed);
    };
    const timer = setTimeout(() => {
      sealCheck = undefined;
      finish(false);
    }, SEAL_CHECK_MS);
    const listen = ({ source, data }: MessageEvent) => {
      if (source !== frame.contentWindow) return;
      clearTimeout(timer);
      finish(data.allowsWebRtc === false);
    };
    addEventListener("message", listen, { signal: listening.signal });
    document.body.append(frame);
  });
  return sealCheck;
}

/** A request in progress for each origin. Others wait for it, so that the user is asked once. */
const leaders = new Map<string, Promise<{ denial?: unknown; wasDropped?: boolean }>>();

/** Fetches for one frame. After a denial, it does not ask about that origin again. */
function createLoader({ callHost, signal }: Sandboxed) {
  const denials = new Map<string, unknown>();
  return async (url: string, isData: boolean) => {
    const { origin } = new URL(url);
    while (leaders.has(origin)) {
      const outcome = await leaders.get(origin);
      if (outcome?.denial) denials.set(origin, outcome.denial);
      if (!outcome?.wasDropped) break;
    }
    if (denials.has(origin)) throw denials.get(origin);
    const request = callHost("network.script", { url, isData }, signal);
    const outcome = request.then(
      () => ({}),
      (error) => {
        if (signal.aborted) return { wasDropped: true };
        if (error.name === "not-allowed") denials.set(origin, error);
        return { denial: denials.get(origin) };
      },
    );
    leaders.set(
      origin,
      outcome.finally(() => leaders.delete(origin)),
    );
    const { value, data } = await request;
    return { url: String(value), bytes: data as Uint8Array<ArrayBuffer> };
  };
}

function run(target: HTMLElement, sandboxed: Sandboxed): void {
  const [frame, note, load] = [emptyFrame(), box("output-note"), createLoader(sandboxed)];
  let port: MessagePort | undefined;
  const send = (message: ToFrame) => port?.postMessage(message);
  const onWidgetMessage = sandboxed.connect?.(send);

  async function receive({ data }: MessageEvent<FromFrame>): Promise<void> {
    if (data?.kind === "height") {
      frame.style.height = `${Math.min(Number(data.height), MAX_FRAME_HEIGHT)}px`;
    } else if (data?.kind === "picture") {
      const png = String(data.png);
      const isSound = png.length < MAX_PICTURE_CHARACTERS && /^iVBOR[\w+/=]+$/.test(png);
      if (isSound && !note.textContent) sandboxed.onPicture(png);
    } else if (data?.kind === "load") {
      const resource = await load(String(data.url), data.isData === true).catch((error) => {
        note.textContent ||= `Part of this output was not loaded: ${messageOf(error)}.`;
        return undefined;
      });
      send({ kind: "resource", ticket: data.ticket, resource });
    } else if (data) {
      onWidgetMessage?.(data);
    }
  }

  // A frame starts afresh whenever it is moved.
  function start({ source, data }: MessageEvent): void {
    if (source !== frame.contentWindow || !data?.ready) return;
    const { port1, port2 } = new MessageChannel();
    port?.close();
    port = Object.assign(port1, { onmessage: receive });
    const content = sandboxed.content();
    source?.postMessage(
      { ...content, html: PREAMBLE + content.html },
      { targetOrigin: "*", transfer: [port2] },
    );
  }
  addEventListener("message", start, { signal: sandboxed.signal });
  sandboxed.signal.addEventListener("abort", () => port?.close());
  fill(target, note, frame);
}

/** Runs it in `target` if that is safe unasked, and otherwise offers to. Says whether it runs. */
export async function runOrOffer(
  target: HTMLElement,
  sandboxed: Sandboxed,
  isSaved: boolean,
): Promise<boolean> {
  const isSealed = await framesAreSealed();
  if (isSealed && !isSaved) {
    run(target, sandboxed);
    return true;
  }
  const [note, action] = isSealed
    ? [SAVED_NOTE, "Run it in a sandbox"]
    : [UNSEALED_NOTE, "Run it anyway"];
  const offer = button(action, () => run(target, sandboxed), "", Play);
  target.append(box("output-note offer", note, offer));
  return false;
}
