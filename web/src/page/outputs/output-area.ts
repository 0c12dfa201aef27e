// A cell's outputs. Messages change the list at once, and the DOM follows once a frame.
import type { Session } from "../../session/session";
import type { Display, MimeBundle, OutputMessage } from "../../shared/protocol";
import type { Json } from "../../storage";
import { box, button, fill, oncePerFrame } from "../ui/dom";
import { count } from "../ui/format";
import { type OutputContext, OutputView } from "./output-view";
import { Terminal } from "./terminal";
import { asStored } from "./widget";

const OUTPUTS_AT_ONCE = 300;
const LONGEST_SWAP_MS = 500;

interface Entry {
  output: Json;
  session: Session | null;
  /** What it last showed, if its renderer has said. */
  shown?: MimeBundle;
  displayId?: string;
  terminal?: Terminal;
  view?: OutputView;
  hasChanged?: boolean;
}

export class OutputArea {
  private readonly list = box("output-list");
  private readonly overflow = box("output-note");
  readonly element = box("outputs", this.list, this.overflow);
  private entries: Entry[];
  private obsolete: OutputView[] = [];
  private limit = OUTPUTS_AT_ONCE;
  private isShown = false;
  private isSwapping = false;
  private clearsOnNextOutput = false;
  private drawn: Promise<unknown> = Promise.resolve();
  private readonly drawSoon = oncePerFrame(() => void this.draw());

  constructor(
    stored: Json[],
    private readonly context: OutputContext,
  ) {
    this.entries = stored.map((output) => ({ output, session: null }));
  }

  get stored(): Json[] {
    return this.entries.flatMap(({ output, session, shown }) =>
      asStored(shown ? { ...output, data: shown } : output, session),
    );
  }

  /** Nothing is drawn before this. The promise settles when all is in place. */
  async show(limit = this.limit): Promise<void> {
    this.isShown = true;
    this.limit = limit;
    await this.draw();
    await this.drawn;
  }

  hide(): void {
    this.isShown = false;
    for (const entry of this.entries) this.discardView(entry);
    for (const view of this.obsolete.splice(0)) view.remove();
  }

  clear(): void {
    for (const entry of this.entries) this.discardView(entry);
    this.entries = [];
    this.limit = OUTPUTS_AT_ONCE;
    this.clearsOnNextOutput = false;
    this.drawSoon();
  }

  /** Gives a function that brings today's outputs back after `clear`. */
  remember(): () => void {
    const { entries } = this;
    return () => {
      this.entries = entries;
      this.drawSoon();
    };
  }

  /** While a cell runs again, the cells below stay where they are. */
  holdHeight(): void {
    const isMeasurable = this.entries.length > 0 && !this.element.closest(".far");
    if (isMeasurable) this.element.style.minHeight = `${this.element.offsetHeight}px`;
  }

  async releaseHeight(): Promise<void> {
    if (!this.element.style.minHeight) return;
    await this.draw();
    await this.drawn;
    this.element.style.minHeight = "";
  }

  add(message: OutputMessage, session: Session): void {
    if (message.msg_type === "clear_output") {
      if (message.content.wait) this.clearsOnNextOutput = true;
      else this.clear();
      return;
    }
    if (this.clearsOnNextOutput) this.clear();
    if (message.msg_type === "stream") {
      this.write(message.content.name, message.content.text, session);
    } else {
      const { transient, ...content } = message.content as Json;
      const output = { output_type: message.msg_type, ...content };
      this.entries.push({ output, session, displayId: transient?.display_id });
    }
    this.drawSoon();
  }

  /** Says whether this area holds the display. */
  updateDisplay({ data, metadata, transient }: Display): boolean {
    const id = transient?.display_id;
    const holders = this.entries.filter((entry) => id && entry.displayId === id);
    for (const entry of holders) {
      entry.output = { ...entry.output, data, metadata };
      entry.shown = undefined;
      entry.hasChanged = true;
      this.drawSoon();
    }
    return holders.length > 0;
  }

  private write(name: string, text: string, session: Session): void {
    // A bar on stderr goes on in its own line, though prints on stdout have come between.
    const [last, previous] = [this.entries.at(-1), this.entries.at(-2)];
    const resumesBar = text.startsWith("\r") && last?.terminal && previous?.terminal?.isMidLine;
    let entry = [last, resumesBar ? previous : undefined].find(
      (candidate) => candidate?.terminal && candidate.output.name === name,
    );
    if (!entry) {
      entry = { output: {}, session };
      this.entries.push(entry);
    }
    entry.terminal ??= new Terminal();
    entry.output = { output_type: "stream", name, text: entry.terminal.write(text).text };
    entry.hasChanged = true;
  }

  private discardView(entry: Entry): void {
    if (entry.view) this.obsolete.push(entry.view);
    entry.view = undefined;
  }

  /** Old views stay until the new ones are ready, so that an animation does not flicker. */
  private async draw(): Promise<void> {
    if (!this.isShown) return;
    if (this.isSwapping) return this.drawSoon();
    const fresh = this.createViews();
    const obsolete = this.obsolete.splice(0);
    const drawing = Promise.allSettled(fresh.map(({ view, output }) => view?.draw(output)));
    this.drawn = Promise.all([this.drawn, drawing]).then(() => {});
    if (obsolete.length && fresh.length) {
      const elements = fresh.flatMap(({ view }) => view?.element ?? []);
      this.isSwapping = true;
      for (const element of elements) element.classList.add("pending");
      await Promise.race([drawing, new Promise((resolve) => setTimeout(resolve, LONGEST_SWAP_MS))]);
      for (const element of elements) element.classList.remove("pending");
      this.isSwapping = false;
    }
    for (const view of obsolete) view.remove();
  }

  private createViews(): Entry[] {
    const fresh: Entry[] = [];
    let previous: HTMLElement | undefined;
    for (const entry of this.visibleEntries()) {
      if (entry.hasChanged && !entry.view?.update(entry.output)) this.discardView(entry);
      entry.hasChanged = false;
      if (!entry.view) {
        const view = new OutputView(entry.session, this.context, (bundle) => {
          if (!entry.session || entry.view !== view || entry.hasChanged) return;
          entry.shown = bundle;
          this.context.outputChanged();
        });
        entry.view = view;
        if (previous) previous.after(entry.view.element);
        else this.list.prepend(entry.view.element);
        fresh.push(entry);
      }
      previous = entry.view.element;
    }
    return fresh;
  }

  /** An error is shown however many outputs came before it. */
  private visibleEntries(): Entry[] {
    const visible = this.entries.filter(
      ({ output }, index) => index < this.limit || output?.output_type === "error",
    );
    const hidden = this.entries.length - visible.length;
    const more = button("Show more", () => void this.show(this.limit + OUTPUTS_AT_ONCE));
    if (hidden) fill(this.overflow, `${count(hidden, "more output")} not shown.`, more);
    else fill(this.overflow);
    return visible;
  }
}
