// Draws one output, with the best renderer that accepts it.
import type { Session } from "../../session/session";
import type { MimeBundle } from "../../shared/protocol";
import type { Json } from "../../storage";
import type { ResolveMedia } from "../markdown/sanitize";
import { box, fill } from "../ui/dom";
import { joinLines, messageOf } from "../ui/format";
import { RENDERERS } from "./registry";
import type { Rendered } from "./renderer";
import { onScreen } from "./terminal";
import { drawText } from "./text";
import { type CellLine, drawTraceback } from "./traceback";

const PROGRESS_BARS = /^\s*.*(\d%\|.*\||\dit \[\d)/;

export interface OutputContext {
  /** The page's own, whichever made the output. */
  session: Session;
  resolveMedia: ResolveMedia;
  outputChanged(): void;
  goTo(place: CellLine): void;
}

export class OutputView {
  readonly element = box("output");
  private readonly life = new AbortController();
  private mime = "";
  private rendered: Rendered = {};

  /** `session` is null for an output from a file. */
  constructor(
    private readonly session: Session | null,
    private readonly context: OutputContext,
    private readonly saveAs: (bundle: MimeBundle) => void = () => {},
  ) {}

  async draw(output: Json): Promise<void> {
    const { element } = this;
    element.dataset.type = output.output_type === "stream" ? output.name : output.output_type;
    if (output.output_type === "stream") {
      this.drawStream(onScreen(joinLines(output.text)));
    } else if (output.output_type === "error") {
      const hasLines = Array.isArray(output.traceback) && output.traceback.length > 0;
      const lines = hasLines ? output.traceback.map(String) : [`${output.ename}: ${output.evalue}`];
      drawTraceback(element, lines, this.session && this.context.goTo);
    } else {
      await this.drawBundle(Object(output.data), Object(output.metadata));
    }
    this.letKeysScroll();
  }

  /** Shows the output's new content in place. False means that it needs a new view. */
  update(output: Json): boolean {
    if (output.output_type === "stream") {
      this.drawStream(output.text);
    } else {
      const best = RENDERERS.find(([mime]) => mime in output.data)?.[0];
      if (best !== this.mime || !this.rendered.update) return false;
      this.rendered.update(entryOf(output.data, best), output.metadata);
    }
    this.letKeysScroll();
    return true;
  }

  remove(): void {
    this.life.abort();
    this.element.remove();
  }

  private drawStream(text: string): void {
    const { element } = this;
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 4;
    drawText(element, text);
    // tqdm writes to stderr, but a bar is no warning.
    element.classList.toggle("progress", PROGRESS_BARS.test(text.slice(0, 2000)));
    if (isAtEnd && this.session) element.scrollTop = element.scrollHeight;
  }

  private async drawBundle(bundle: Json, metadata: Json): Promise<void> {
    const { element, session } = this;
    const shared = {
      bundle,
      metadata,
      session,
      signal: this.life.signal,
      resolveMedia: this.context.resolveMedia,
      callHost: this.context.session.callHost,
      saveAs: this.saveAs,
    };
    const problems: string[] = [];
    for (const [mime, load] of RENDERERS.filter(([mime]) => Object.hasOwn(bundle, mime))) {
      try {
        const render = await load();
        if (shared.signal.aborted) return;
        const rendered = await render(element, { ...shared, mime, data: entryOf(bundle, mime) });
        if (rendered) {
          [this.mime, this.rendered] = [mime, rendered];
          break;
        }
      } catch (error) {
        problems.push(`The ${mime} form of this output cannot be shown: ${messageOf(error)}.`);
      }
      fill(element);
    }
    const types = Object.keys(bundle).join(", ");
    if (!this.mime && types && problems.length === 0)
      problems.push(`This page cannot show ${types}.`);
    element.append(...problems.map((problem) => box("output-note", problem)));
  }

  private letKeysScroll(): void {
    const { element } = this;
    const overflows =
      element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth;
    if (overflows) element.tabIndex = 0;
  }
}

function entryOf(bundle: Json, mime: string): unknown {
  return mime.endsWith("json") ? bundle[mime] : joinLines(bundle[mime]);
}
