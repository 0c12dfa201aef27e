// Builds DOM nodes. Strings always become text, so no name or output can turn into markup.
import { createElement, type IconNode } from "lucide";

export type Child = Node | string | null | undefined | false;
type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;

/** An attribute such as `onclick` whose value is a function becomes a listener. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value as EventListener);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value !== undefined) node.setAttribute(name, String(value));
  }
  fill(node, ...children);
  return node;
}

export function box(className: string, ...children: Child[]): HTMLDivElement {
  return element("div", { class: className }, ...children);
}

export function label(className: string, ...children: Child[]): HTMLSpanElement {
  return element("span", { class: className }, ...children);
}

export function fill(parent: ParentNode, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function icon(shape: IconNode): SVGElement {
  return createElement(shape, { class: "icon", "aria-hidden": "true" });
}

/** For an action that must not happen twice when someone double-clicks by habit. */
export function firstClick(act: (event: MouseEvent) => void): (event: MouseEvent) => void {
  return (event) => {
    if (event.detail < 2) act(event);
  };
}

export function button(
  text: string,
  onclick: (event: MouseEvent) => void,
  style: "" | "primary" | "quiet" | "danger" = "",
  shape?: IconNode,
): HTMLButtonElement {
  // In a narrow window, some show only their icon.
  const attributes = { type: "button", class: `button ${style}`, title: shape && text };
  const listener = { onclick: style === "primary" ? firstClick(onclick) : onclick };
  return element(
    "button",
    { ...attributes, ...listener },
    shape && icon(shape),
    element("span", {}, text),
  );
}

export function iconButton(
  shape: IconNode,
  name: string,
  onclick: (event: MouseEvent) => void,
): HTMLButtonElement {
  const attributes = { type: "button", class: "icon-button", title: name, "aria-label": name };
  return element("button", { ...attributes, onclick }, icon(shape));
}

/** Gives a function that runs `draw` once before the next paint, however often it is called. */
export function oncePerFrame(draw: () => void): () => void {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}
