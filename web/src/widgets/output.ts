// The Output widget. The kernel sends it what it captures (tablab/_kernel/comms.py).
import { DOMWidgetModel, DOMWidgetView } from "@jupyter-widgets/base";
import type { OutputMessage, StoredOutput } from "../shared/protocol";
import { Capture } from "./capture";
import type { Manager } from "./manager";

const SETTLE_MS = 200;

export class OutputModel extends DOMWidgetModel {
  override defaults() {
    return { ...super.defaults(), outputs: [], msg_id: "" };
  }

  override initialize(...values: Parameters<DOMWidgetModel["initialize"]>): void {
    super.initialize(...values);
    const capture = new Capture();
    this.on("msg:custom", (message: OutputMessage) => {
      this.state_change = this.state_change.then(() => {
        this.set("outputs", capture.add(this.get("outputs"), message));
        this.save_changes();
      });
    });
  }
}

export class OutputView extends DOMWidgetView {
  private shown: { output: StoredOutput; element: HTMLElement }[] = [];
  private frame = 0;
  private settling: ReturnType<typeof setTimeout> | undefined;

  override render(): void {
    this.el.classList.add("jupyter-widgets", "widget-output");
    this.draw();
    this.listenTo(this.model, "change:outputs", () => {
      this.frame ||= requestAnimationFrame(() => this.draw());
    });
  }

  private draw(): void {
    this.frame = 0;
    this.holdHeight();
    const outputs: StoredOutput[] = this.model.get("outputs");
    const firstChange = this.shown.findIndex(
      ({ output }, index) => !isEqual(output, outputs[index]),
    );
    for (const { element } of firstChange < 0 ? [] : this.shown.splice(firstChange))
      element.remove();
    const { renderOutput } = this.model.widget_manager as Manager;
    for (const output of outputs.slice(this.shown.length)) {
      const element = renderOutput(output);
      this.shown.push({ output, element });
      this.el.append(element);
    }
  }

  /** A new plot takes a moment to appear. Without this the page would jump at each redraw. */
  private holdHeight(): void {
    this.el.style.setProperty("--held-height", `${this.el.offsetHeight}px`);
    clearTimeout(this.settling);
    this.settling = setTimeout(() => this.el.style.removeProperty("--held-height"), SETTLE_MS);
  }
}

/** The kernel echoes the outputs back as new objects, which must not be drawn again. */
function isEqual(left: StoredOutput, right: StoredOutput | undefined): boolean {
  return left === right || JSON.stringify(left) === JSON.stringify(right);
}
