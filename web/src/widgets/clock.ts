// The bar of sim.live. The page asks for each frame once the last is done, so a run never piles up
// work, rests while it is out of sight, and ends with its output.
import { DOMWidgetModel, DOMWidgetView, type ICallbacks } from "@jupyter-widgets/base";
import { Pause, Play, RotateCcw } from "lucide";
import { button, element, fill, label } from "../page/ui/dom";
import { brief } from "../plots/values";
import type { Manager } from "./manager";

/** At most about 60 frames a second, whatever the screen's rate. */
const FRAME_MS = 14;
const KEY_CAPS: Record<string, string> = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  " ": "Space",
};

export class ClockModel extends DOMWidgetModel {}

export class ClockView extends DOMWidgetView {
  private readonly held = new Set<string>();
  /** A tap that is over before the next frame still counts in it. */
  private readonly tapped = new Set<string>();
  private readonly toggle = label("live-toggle");
  private readonly reading = label("plot-clock");
  private readonly caps = new Map<string, HTMLElement>();
  private frame = 0;
  private lastTick = performance.now();
  private isWaiting = false;
  private release = () => {};

  override render(): void {
    const { el, model } = this;
    for (const key of model.get("bindings") as string[]) {
      const cap = element("kbd", {}, KEY_CAPS[key] ?? String(key));
      cap.onpointerdown = ({ pointerId }) => {
        cap.setPointerCapture(pointerId);
        this.hold(key, true);
      };
      cap.onlostpointercapture = () => this.hold(key, false);
      this.caps.set(key, cap);
    }
    const reset = button("Reset", () => this.send({ reset: true }), "", RotateCcw);
    const hint = this.caps.size > 0 && label("live-hint", "Click here to steer with");
    el.className += " live-bar";
    Object.assign(el, { tabIndex: 0, role: "group", ariaLabel: "Live run" });
    fill(el, this.toggle, reset, this.reading, hint, ...this.caps.values());
    el.onkeydown = el.onkeyup = (event) => {
      const key = this.caps.has(event.key) ? event.key : event.key.toLowerCase();
      if (!this.caps.has(key) || (event.type === "keydown" && (event.ctrlKey || event.metaKey)))
        return;
      event.preventDefault();
      this.hold(key, event.type === "keydown");
    };
    el.addEventListener("focusout", () => {
      for (const key of this.held) this.hold(key, false);
    });
    const { session } = model.widget_manager as Manager;
    this.release = session.on("interrupt", () => this.setRunning(false));
    this.listenTo(model, "change:is_running change:has_ended", () => this.drawToggle());
    this.listenTo(model, "change:time", () => this.drawTime());
    this.drawToggle();
    this.drawTime();
  }

  override remove(): void {
    cancelAnimationFrame(this.frame);
    this.release();
    super.remove();
  }

  private get isGoing(): boolean {
    return this.model.get("is_running") && !this.model.get("has_ended");
  }

  private hold(key: string, isDown: boolean): void {
    if (isDown) this.tapped.add(key);
    this.held[isDown ? "add" : "delete"](key);
    this.caps.get(key)?.classList.toggle("held", isDown);
  }

  private setRunning(isRunning: boolean): void {
    this.model.set("is_running", isRunning);
    this.touch();
  }

  private drawTime(): void {
    this.reading.textContent = `t = ${brief(this.model.get("time"))}`;
  }

  private drawToggle(): void {
    const { isGoing } = this;
    const [name, shape] = isGoing ? ["Pause", Pause] : ["Play", Play];
    const control = button(name, () => this.setRunning(!isGoing), "", shape);
    control.disabled = this.model.get("has_ended");
    const hadFocus = this.toggle.contains(document.activeElement);
    fill(this.toggle, control);
    if (hadFocus) (control.disabled ? this.el : control).focus();
    cancelAnimationFrame(this.frame);
    this.lastTick = performance.now();
    this.tapped.clear();
    if (isGoing) this.tick();
  }

  private tick(): void {
    if (!this.model.comm_live) return;
    this.frame = requestAnimationFrame(() => this.tick());
    const [now, cell] = [performance.now(), this.el.closest(".cell")?.getBoundingClientRect()];
    const isSeen = cell && cell.bottom > 0 && cell.top < innerHeight && this.el.checkVisibility();
    if (this.isWaiting || !isSeen || now - this.lastTick < FRAME_MS) return;
    const content = { seconds: (now - this.lastTick) / 1000, held: [...this.held, ...this.tapped] };
    [this.lastTick, this.isWaiting] = [now, true];
    this.tapped.clear();
    const status = () => {
      this.isWaiting = false;
    };
    this.model.send(content, { iopub: { status } } as ICallbacks);
  }
}
