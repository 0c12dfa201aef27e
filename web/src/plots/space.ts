// Curves in three dimensions. Drag or press the arrow keys to turn them, and double-click to go back.
import { element, fill, label } from "../page/ui/dom";
import { bytesOf, colorOf } from "./values";

export interface SpaceData {
  kind: "space";
  title: string;
  labels: string[];
  ranges: string[];
  /** Azimuth and elevation, in radians. */
  view: [number, number];
  isJoined: boolean;
  /** Base64 float32 triples, in a cube from -1 to 1. */
  curves: { color: string; points: string }[];
}

const SIDE = 440;
const SCALE = SIDE / 3.8;
const RADIANS_PER_PIXEL = 0.01;
const KEYS: Record<string, [number, number]> = {
  ArrowLeft: [-10, 0],
  ArrowRight: [10, 0],
  ArrowUp: [0, -10],
  ArrowDown: [0, 10],
};
const SIGNS = [-1, 1].flatMap((a) => [-1, 1].map((b) => [a, b]));
const EDGES = [0, 1, 2].flatMap((axis) =>
  SIGNS.map((others) => [-1, 1].flatMap((end) => others.toSpliced(axis, 0, end))),
);

export class SpaceView {
  readonly kind = "space";
  private readonly caption = element("figcaption");
  private readonly ranges = element("div", { class: "plot-ranges" });
  private readonly canvas = element("canvas", {
    class: "plot-space",
    tabindex: 0,
    role: "img",
    "aria-label": "3-D plot. Drag, or press the arrow keys, to turn it.",
    title: "Drag to turn, double-click to go back",
  });
  private plot: SpaceData | undefined;
  private curves: { color: string; points: Float32Array }[] = [];
  private view: [number, number] | undefined;
  private frame = 0;
  private readonly drawSoon = () => {
    this.frame ||= requestAnimationFrame(() => this.draw());
  };

  constructor(private readonly root: HTMLElement) {
    const { canvas } = this;
    root.append(element("div", { class: "plot-stage" }, this.caption, canvas, this.ranges));
    canvas.onpointerdown = ({ pointerId }) => canvas.setPointerCapture(pointerId);
    canvas.onpointermove = ({ pointerId, movementX, movementY }) =>
      canvas.hasPointerCapture(pointerId) && this.turn(movementX, movementY);
    canvas.ondblclick = () => {
      this.view = this.plot?.view;
      this.drawSoon();
    };
    canvas.onkeydown = (event) => {
      if (!(event.key in KEYS)) return;
      event.preventDefault();
      this.turn(...KEYS[event.key]);
    };
    addEventListener("themechange", this.drawSoon);
  }

  show(plot: SpaceData): void {
    this.curves = plot.curves.map(({ color, points }) => ({
      color: colorOf(color),
      points: new Float32Array(bytesOf(points).buffer),
    }));
    this.plot = plot;
    this.view ??= plot.view;
    this.caption.textContent = String(plot.title);
    fill(this.ranges, ...plot.ranges.map((range) => label("", String(range))));
    this.draw();
  }

  destroy(): void {
    cancelAnimationFrame(this.frame);
    removeEventListener("themechange", this.drawSoon);
  }

  private turn(across: number, down: number): void {
    const [azimuth, elevation] = this.view ?? [0, 0];
    const tilted = elevation + down * RADIANS_PER_PIXEL;
    const upright = Math.min(Math.max(tilted, -Math.PI / 2), Math.PI / 2);
    this.view = [azimuth + across * RADIANS_PER_PIXEL, upright];
    this.drawSoon();
  }

  private draw(): void {
    this.frame = 0;
    const { canvas, plot, view } = this;
    const pen = canvas.getContext("2d");
    if (!pen || !plot || !view) return;
    canvas.width = canvas.height = Math.round(SIDE * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [[sine, cosine], [lift, rise]] = view.map((angle) => [Math.sin(angle), Math.cos(angle)]);
    const place = (x: number, y: number, z: number): [number, number] => [
      SIDE / 2 + SCALE * (x * cosine - y * sine),
      SIDE / 2 - SCALE * (z * rise + (x * sine + y * cosine) * lift),
    ];
    const stroke = (points: ArrayLike<number>, color: string, isJoined: boolean) => {
      pen.beginPath();
      for (let i = 0; i < points.length; i += 3) {
        const [x, y] = place(points[i], points[i + 1], points[i + 2]);
        if (!isJoined || !Number.isFinite(points[i - 3])) pen.moveTo(x, y);
        pen.lineTo(x + 0.01, y);
      }
      pen.strokeStyle = color;
      pen.stroke();
    };
    const style = getComputedStyle(this.root);
    pen.lineCap = "round";
    for (const edge of EDGES) stroke(edge, style.getPropertyValue("--border-strong"), true);
    for (const { color, points } of this.curves) stroke(points, color, plot.isJoined);
    Object.assign(pen, { font: style.font, fillStyle: style.color, textAlign: "center" });
    for (const [axis, name] of plot.labels.entries()) {
      // By the middle of the edge that lies furthest out, and of two such the lower or left one.
      const merit = ([x, y]: number[]) =>
        Math.hypot(x - SIDE / 2, y - SIDE / 2) + (3 * y - x) / 100;
      const [[left, top]] = SIGNS.map((others) => others.toSpliced(axis, 0, 0))
        .map(([x, y, z]) => place(1.15 * x, 1.15 * y, 1.15 * z))
        .sort((a, b) => merit(b) - merit(a));
      pen.fillText(String(name), left, top + 4);
    }
  }
}
