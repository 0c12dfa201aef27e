// Turns a stranger's HTML into nodes that run nothing and fetch nothing from outside.
import DOMPurify from "dompurify";
import { label } from "../ui/dom";
import { keepReadable } from "./contrast";

/** Gives a data URL for an attachment or for a path beside the notebook. */
export type ResolveMedia = (source: string) => Promise<string>;

const LINK_SCHEMES = /^(?:(?:https?|mailto|attachment):|[^a-z]|[a-z+.-]+(?:[^a-z+.\-:]|$))/i;
const REMOTE = /^(?:https?:)?\/\//i;

export interface Sanitized {
  nodes: DocumentFragment;
  /** Settles when the images have their sources, and the text its colours. */
  loaded: Promise<unknown>;
}

/** Style sheets are only safe in a shadow root, so they stay out unless asked for. */
export function sanitize(html: string, resolve: ResolveMedia, keepStyles = false): Sanitized {
  const nodes = DOMPurify.sanitize(html, {
    RETURN_DOM_FRAGMENT: true,
    FORCE_BODY: true,
    SANITIZE_NAMED_PROPS: !keepStyles,
    ALLOWED_URI_REGEXP: LINK_SCHEMES,
    FORBID_TAGS: keepStyles ? ["form", "dialog"] : ["form", "dialog", "style"],
    // Popovers escape the box that confines an output. Page classes would let it pose as the page.
    FORBID_ATTR: [
      "srcset",
      "background",
      "poster",
      "popover",
      "popovertarget",
      "command",
      "commandfor",
    ],
  });
  if (!nodes) throw new Error("the HTML cannot be made safe");
  if (!keepStyles) {
    for (const node of nodes.querySelectorAll("[class]:not(code)")) node.removeAttribute("class");
  }
  for (const link of nodes.querySelectorAll("a[href], area[href]")) confineLink(link);
  const media = [...nodes.querySelectorAll("[src]")].map((node) => loadMedia(node, resolve));
  // Colours are known only once the caller has put the nodes in the page.
  const tops = [...nodes.children];
  if (/color|background/i.test(html)) media.push(Promise.resolve().then(() => keepReadable(tops)));
  return { nodes, loaded: Promise.all(media) };
}

/** The notebook follows other links itself, from `data-href`. */
function confineLink(link: Element): void {
  const href = link.getAttribute("href") ?? "";
  if (REMOTE.test(href) || href.startsWith("mailto:")) {
    link.setAttribute("target", "_blank");
    link.setAttribute("rel", "noopener noreferrer");
  } else {
    link.setAttribute("data-href", href);
    if (!href.startsWith("#")) link.setAttribute("href", "#");
  }
}

async function loadMedia(node: Element, resolve: ResolveMedia): Promise<void> {
  const source = node.getAttribute("src") ?? "";
  if (node.tagName === "IMG" && !node.hasAttribute("alt")) node.setAttribute("alt", "");
  if (source.startsWith("data:")) return;
  node.removeAttribute("src");
  const explain = (reason: string) => {
    const note = label("missing-media", `${node.getAttribute("alt") || "Image"}: ${reason}`);
    note.title = source;
    node.replaceWith(note);
  };
  if (REMOTE.test(source)) {
    explain(`not loaded, so that ${source.split("/")[2]} is not contacted`);
    return;
  }
  await resolve(source).then(
    (url) => node.setAttribute("src", url),
    () => explain(`${source} was not found`),
  );
}
