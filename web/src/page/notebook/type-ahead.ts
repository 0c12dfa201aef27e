// Keys that are typed before a prompt wait for it, as they do in a terminal.
import { box, element, fill, label } from "../ui/dom";

export class TypeAhead {
  private lines: string[] = [];
  private hasEnded = false;
  private readonly entered = label("entered");
  private readonly hint = label("muted");
  private readonly input = element("input", {
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": "Typed ahead",
  });
  private readonly element = box("type-ahead", this.entered, this.input, this.hint);

  constructor() {
    this.input.oninput = () => this.draw();
    this.input.onblur = () => this.hasEnded && queueMicrotask(() => this.discard());
    this.input.onkeydown = ({ key, isComposing }) => {
      if (isComposing) return;
      if (key === "Enter") {
        this.lines.push(this.input.value);
        this.input.value = "";
        this.draw();
      } else if (key === "Escape") {
        this.element.closest<HTMLElement>(".cell")?.focus({ preventScroll: true });
        this.discard();
      }
    };
  }

  /** Takes over the keys until the next prompt. */
  listen(target: HTMLElement, isPassword: boolean): void {
    this.input.type = isPassword ? "password" : "text";
    this.draw();
    target.append(this.element);
    this.input.focus({ preventScroll: true });
  }

  /** Gives the oldest line that was ended with Enter. */
  takeLine(): string | undefined {
    if (this.hasEnded) this.discard();
    const line = this.lines.shift();
    this.draw();
    return line;
  }

  /** Gives the unfinished line, and stops listening. */
  takeRest(): string {
    const { value } = this.input;
    this.discard();
    return value;
  }

  /** No prompt will come. Someone who is still typing keeps the field until they leave it. */
  end(): void {
    if (this.isEmpty || document.activeElement !== this.input) return void this.discard();
    this.hasEnded = true;
    this.draw();
  }

  private get isEmpty(): boolean {
    return this.lines.length === 0 && this.input.value === "";
  }

  private discard(): void {
    [this.lines, this.input.value, this.hasEnded] = [[], "", false];
    this.element.remove();
  }

  private draw(): void {
    const shown = (line: string) => (this.input.type === "password" ? "········" : line);
    fill(this.entered, ...this.lines.map((line) => element("kbd", {}, `${shown(line)} ↵`)));
    const fate = this.hasEnded
      ? "The run ended before it read this."
      : "Waits for the next prompt.";
    this.hint.textContent = `${fate} Escape drops it.`;
    this.element.classList.toggle("empty", this.isEmpty);
  }
}
