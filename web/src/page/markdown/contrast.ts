// HTML is written for one background, mostly white. This keeps its text readable in both themes.

const MOST_ELEMENTS = 20_000;
const TOO_DARK = 0.18;
const TOO_LIGHT = 0.6;

/** From 0 for black to 1 for white, or null for a colour that the background shows through. */
function luminance(colour: string): number | null {
  const [red, green, blue, alpha = 1] = (colour.match(/[\d.]+/g) ?? []).map(Number);
  if (!colour.startsWith("rgb") || alpha < 0.5) return null;
  const linear = (level: number) => (level / 255) ** 2.2;
  return 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue);
}

/** Null where the theme's own colour is right. `paper` is the luminance of the HTML's background. */
function readable(ink: string, isThemes: boolean, paper: number | null): string | null {
  if (paper !== null) return isThemes ? (paper > TOO_DARK ? "#1b1f2a" : "#e4e7ee") : null;
  const level = isThemes ? null : luminance(ink);
  if (level === null) return null;
  if (level > TOO_LIGHT) return `light-dark(oklch(from ${ink} 0.5 c h), ${ink})`;
  return level < TOO_DARK ? `light-dark(${ink}, oklch(from ${ink} max(0.75, 0.92 - l) c h))` : null;
}

/** `nodes` must be in the document. */
export function keepReadable(nodes: Element[]): void {
  const themeInk = getComputedStyle(document.body).color;
  const changes = new Map<HTMLElement, string>();
  let seen = 0;
  const visit = (node: Element, around: number | null) => {
    // The page colours code itself.
    if (!(node instanceof HTMLElement) || node.matches("style, .prose :is(pre, code)")) return;
    if (++seen > MOST_ELEMENTS) return;
    const { color, backgroundColor } = getComputedStyle(node);
    const paper = luminance(backgroundColor) ?? around;
    const hasText = [...node.childNodes].some(
      (child) => child instanceof Text && child.data.trim(),
    );
    const ink = hasText && !node.closest("a") && readable(color, color === themeInk, paper);
    // A child with a background of its own must not inherit what was changed for its parent.
    const isUnderChange = paper !== around && changes.has(node.parentElement as HTMLElement);
    if (ink || isUnderChange) changes.set(node, ink || color);
    for (const child of node.children) visit(child, paper);
  };
  for (const node of nodes) visit(node, null);
  for (const [node, ink] of changes) node.style.setProperty("color", ink, "important");
}
