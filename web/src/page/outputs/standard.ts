// Renderers for text, Markdown, LaTeX, images, audio and video.
import { renderMarkdown } from "../markdown/markdown";
import { mediaUrl } from "../ui/blobs";
import { box, element } from "../ui/dom";
import type { Renderer } from "./renderer";
import { drawText } from "./text";

export const renderPlainText: Renderer = (target, { data }) => {
  drawText(target, String(data));
  return { update: (text) => drawText(target, String(text)) };
};

export const renderMarkdownOutput: Renderer = async (target, { data, resolveMedia }) => {
  await renderMarkdown(target.appendChild(box("prose")), String(data), resolveMedia);
  return {};
};

export const renderLatex: Renderer = (target, request) => {
  const tex = String(request.data);
  const hasDelimiters = /\$|^\s*\\begin/.test(tex);
  const data = hasDelimiters ? tex : `$$${tex.trim().replace(/^\\[[(]|\\[\])]$/g, "")}$$`;
  return renderMarkdownOutput(target, { ...request, data });
};

/** In an <img>, an SVG can neither run script nor fetch anything. */
export const renderImage: Renderer = async (target, { mime, data, metadata }) => {
  const { width, height } = (metadata[mime] ?? {}) as { width?: unknown; height?: unknown };
  const image = element("img", {
    src: mediaUrl(mime, mime === "image/svg+xml" ? withNamespace(String(data)) : String(data)),
    alt: "Image output",
    class: metadata.needs_background === "dark" ? "on-dark" : "on-light",
    width: Number(width) || undefined,
    height: Number(height) || undefined,
  });
  target.append(image);
  // A hidden tab may put decoding off, but it does fire these events.
  await new Promise((resolve, reject) => {
    image.onload = resolve;
    image.onerror = () => reject(new Error("the image is damaged"));
  });
  return {};
};

/** Jupyter inlines SVG, where the namespace may be left out. An image file needs it. */
function withNamespace(svg: string): string {
  if (/<svg[^>]*\sxmlns=/.test(svg)) return svg;
  return svg.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"');
}

export const renderPlayer: Renderer = (target, { mime, data }) => {
  const tag = mime.startsWith("audio/") ? "audio" : "video";
  target.append(element(tag, { controls: true, src: mediaUrl(mime, String(data)) }));
  return {};
};
