// Plays a 2-D field over time, with a button to pause and a bar to scrub.
import { brief, bytesOf, colorOf } from "./values";

export interface FieldData {
  kind: "field";
  title: string;
  t: number[];
  /** A base64 PNG of all frames, one below the other. */
  frames: string;
  scale: { low: number; high: number; colors: string[] };
}

const FRAME_MS = 50;
const WIDEST = 680;
const TALLEST = 420;

function part<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, parent: Element, name = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = name;
  return child;
}

export class FieldPlayer {
  readonly kind = "field";
  private readonly caption: HTMLElement;
  private readonly canvas: HTMLCanvasElement;
  private readonly bar: HTMLElement;
  private readonly high: HTMLElement;
  private readonly low: HTMLElement;
  private readonly controls: HTMLElement;
  private readonly button: HTMLButtonElement;
  private readonly scrubber: HTMLInputElement;
  private readonly clock: HTMLElement;
  private readonly observer: IntersectionObserver;
  private frames: ImageBitmap | undefined;
  private times: number[] = [];
  private isPlaying = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  private isVisible = false;
  private timer: ReturnType<typeof setInterval> | undefined;
  private version = 0;

  constructor(root: HTMLElement) {
    this.caption = part("figcaption", root);
    const picture = part("div", root, "plot-picture");
    this.canvas = part("canvas", picture);
    this.bar = part("div", picture, "plot-scale");
    const ends = part("div", picture, "plot-scale-ends");
    this.high = part("span", ends);
    this.low = part("span", ends);
    this.controls = part("div", root, "plot-controls");
    this.button = part("button", this.controls);
    this.button.onclick = () => this.play(!this.isPlaying);
    this.scrubber = part("input", this.controls);
    Object.assign(this.scrubber, { type: "range", value: "0", ariaLabel: "Time" });
    this.scrubber.oninput = () => {
      this.play(false);
      this.draw();
    };
    this.clock = part("span", this.controls, "plot-clock");
    this.observer = new IntersectionObserver((entries) => {
      this.isVisible = entries[entries.length - 1].isIntersecting;
      this.play(this.isPlaying);
    });
    this.observer.observe(root);
  }

  async show(plot: FieldData): Promise<void> {
    const version = ++this.version;
    const gradient = `linear-gradient(to top, ${plot.scale.colors.map(colorOf).join(", ")})`;
    const frames = await createImageBitmap(new Blob([bytesOf(plot.frames)], { type: "image/png" }));
    if (version !== this.version) return frames.close();
    this.frames?.close();
    this.frames = frames;
    this.times = plot.t.map(Number);
    const [width, height] = [frames.width, frames.height / this.times.length];
    Object.assign(this.canvas, { width, height });
    const shown = `${Math.min(WIDEST, (TALLEST * width) / height)}px`;
    this.canvas.style.width = this.controls.style.width = this.caption.style.width = shown;
    const moment = this.times.length < 2 ? ` at t = ${brief(this.times[0])}` : "";
    this.caption.textContent = plot.title + moment;
    this.bar.style.backgroundImage = gradient;
    this.high.textContent = brief(plot.scale.high, 3);
    this.low.textContent = brief(plot.scale.low, 3);
    this.controls.hidden = this.times.length < 2;
    this.scrubber.max = String(this.times.length - 1);
    this.play(this.isPlaying);
    this.draw();
  }

  destroy(): void {
    this.version++;
    this.observer.disconnect();
    clearInterval(this.timer);
    this.frames?.close();
    this.frames = undefined;
  }

  private play(isPlaying: boolean): void {
    this.isPlaying = isPlaying;
    this.button.textContent = isPlaying ? "Pause" : "Play";
    clearInterval(this.timer);
    if (!isPlaying || !this.isVisible || this.times.length < 2) return;
    this.timer = setInterval(() => {
      this.scrubber.valueAsNumber = (this.scrubber.valueAsNumber + 1) % this.times.length;
      this.draw();
    }, FRAME_MS);
  }

  private draw(): void {
    if (!this.frames) return;
    const frame = this.scrubber.valueAsNumber;
    this.canvas.getContext("2d")?.drawImage(this.frames, 0, -frame * this.canvas.height);
    this.clock.textContent = `t = ${brief(this.times[frame])}`;
  }
}
