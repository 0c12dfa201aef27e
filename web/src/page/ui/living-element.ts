// Content that must be freed when it leaves the page, inside a parent that does not say when.

type Release = () => void;

class LivingElement extends HTMLElement {
  build: ((host: HTMLElement) => Promise<Release>) | undefined;
  private built: Promise<Release> | undefined;

  connectedCallback(): void {
    this.built ??= this.build?.(this);
  }

  disconnectedCallback(): void {
    // A move is a removal and an insertion in one task.
    queueMicrotask(() => {
      if (this.isConnected) return;
      void this.built?.then((release) => release());
      this.built = undefined;
    });
  }
}

/** `build` runs each time that the element enters the page, and gives what undoes its work. */
export function livingElement(
  tag: `tablab-${string}`,
  build: (host: HTMLElement) => Promise<Release>,
): HTMLElement {
  if (!customElements.get(tag)) customElements.define(tag, class extends LivingElement {});
  return Object.assign(document.createElement(tag), { build });
}
