// HTML outputs. Passive HTML is sanitized. HTML with scripts runs only in a sandboxed frame.
import { Play } from "lucide";
import { isStaticSite } from "../../storage";
import { sanitize } from "../markdown/sanitize";
import { box, button, element, fill } from "../ui/dom";
import { ICON_STYLES } from "./icon-styles";
import type { Renderer, RenderRequest } from "./renderer";

const MAX_FRAME_HEIGHT = 4000;
const SEAL_CHECK_MS = 15_000;
const UNSEALED_NOTE =
  "This output contains a script, which has not run. This browser cannot keep a script from " +
  "using WebRTC, by which it could send what the output holds to another computer.";

const SHADOW_STYLE = `
  table { border-collapse: collapse; border: 0; font-size: 13px; font-variant-numeric: tabular-nums }
  th, td { padding: 5px 12px; border: 0; border-bottom: 1px solid var(--border); text-align: right }
  thead th { border-color: var(--border-strong) }
  tbody tr:hover { background: var(--surface) }
  pre, code { font-family: var(--font-code); font-size: 13px }
  img, video { max-width: 100% }
  a { color: var(--accent) }
  .missing-media { color: var(--muted); font-style: italic }
  progress { accent-color: var(--accent) }
  ${ICON_STYLES}`;

const FRAME_PREAMBLE = `<!doctype html>
  <style>html { overflow-y: hidden } body { margin: 0; display: flow-root; font: 14px system-ui } ${ICON_STYLES}</style>
  <script>
    new ResizeObserver(() => {
      const height = Math.max(document.documentElement.offsetHeight, document.body?.scrollHeight ?? 0);
      parent.postMessage({ height }, "*");
    }).observe(document.documentElement);
  </script>`;

function isActive(html: string): boolean {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  return [...parsed.querySelectorAll("*")].some(
    (node) =>
      node.matches("script, iframe[srcdoc]") ||
      node.getAttributeNames().some((name) => name.startsWith("on")),
  );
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

function sandboxedFrame(html: string, signal: AbortSignal): HTMLIFrameElement {
  const frame = emptyFrame();
  const listen = ({ source, data }: MessageEvent) => {
    if (source !== frame.contentWindow) return;
    if (data?.ready) frame.contentWindow?.postMessage({ html: FRAME_PREAMBLE + html }, "*");
    else frame.style.height = `${Math.min(Number(data?.height), MAX_FRAME_HEIGHT)}px`;
  };
  addEventListener("message", listen, { signal });
  return frame;
}

async function drawPassive(
  target: HTMLElement,
  html: string,
  request: RenderRequest,
): Promise<void> {
  const { nodes, loaded } = sanitize(html, request.resolveMedia, true);
  const host = target.appendChild(box("html-output"));
  const root = host.attachShadow({ mode: "open", clonable: true, serializable: true });
  root.append(element("style", {}, SHADOW_STYLE), nodes);
  await loaded;
}

export const renderHtml: Renderer = async (target, request) => {
  const html = String(request.data);
  const run = () => fill(target, sandboxedFrame(html, request.signal));
  if (!isActive(html)) {
    if (/<iframe/i.test(html))
      target.append(box("output-note", "Embedded web pages are not loaded."));
    await drawPassive(target, html, request);
  } else if (!(await framesAreSealed())) {
    target.append(box("output-note", UNSEALED_NOTE, button("Run it anyway", run, "", Play)));
    await drawPassive(target, html, request);
  } else if (request.session) {
    run();
  } else {
    const offer = button("Run it in a sandbox", run, "", Play);
    target.append(
      box("output-note", "This saved output contains a script, which has not run.", offer),
    );
    await drawPassive(target, html, request);
  }
  return {};
};

export const renderScript: Renderer = (target, request) => {
  const script = String(request.data).replace(/<\/script/gi, "<\\/script");
  const data = `<div id="output"></div><script>var element = output;\n${script}</script>`;
  return renderHtml(target, { ...request, data });
};
