// HTML outputs. Passive HTML is sanitized. HTML with scripts runs only in a sandboxed frame.
import { sanitize } from "../markdown/sanitize";
import { box, element } from "../ui/dom";
import { joinLines } from "../ui/format";
import { ICON_STYLES } from "./icon-styles";
import type { Renderer, RenderRequest } from "./renderer";
import { runOrOffer } from "./sandbox";
import { renderImage } from "./standard";

const PICTURE = "image/png";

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

function isActive(html: string): boolean {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  return [...parsed.querySelectorAll("*")].some(
    (node) =>
      node.matches("script, iframe[srcdoc]") ||
      node.getAttributeNames().some((name) => name.startsWith("on")),
  );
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
  if (!isActive(html)) {
    if (/<iframe/i.test(html))
      target.append(box("output-note", "Embedded web pages are not loaded."));
    await drawPassive(target, html, request);
    return {};
  }
  const { bundle, callHost, signal, saveAs } = request;
  const onPicture = (png: string) => saveAs({ ...bundle, [PICTURE]: png });
  const sandboxed = { content: () => ({ html }), callHost, signal, onPicture };
  if (await runOrOffer(target, sandboxed, !request.session)) return {};
  if (Object.hasOwn(bundle, PICTURE)) {
    await renderImage(target, { ...request, mime: PICTURE, data: joinLines(bundle[PICTURE]) });
  } else {
    await drawPassive(target, html, request);
  }
  return {};
};

export const renderScript: Renderer = (target, request) => {
  const script = String(request.data).replace(/<\/script/gi, "<\\/script");
  const data = `<div id="output"></div><script>var element = output;\n${script}</script>`;
  return renderHtml(target, { ...request, data });
};
