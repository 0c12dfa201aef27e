// The bar at the bottom: what the kernel is doing, on which device, and with how much memory.
import { ChevronUp, Cpu, Zap } from "lucide";
import type { Figures } from "../../shared/protocol";
import type { NotebookView } from "../notebook/notebook";
import { element, fill, icon, label } from "../ui/dom";
import { count, formatBytes } from "../ui/format";
import { attachMenu, type MenuItems } from "../ui/menu";
import { type DeviceChoice, deviceChoices, explainAdapter } from "./adapters";
import type { KernelControl } from "./kernel-control";

const STATE_WORDS = {
  starting: "Starting Python…",
  idle: "Ready",
  busy: "Running",
  dead: "Stopped",
};
/** Python's heap ends at 4 GiB. */
const HIGH_PYTHON_BYTES = 3 * 2 ** 30;

export class StatusBar {
  readonly element: HTMLElement;
  private readonly state = element("button", { class: "kernel-state" });
  private readonly position = label("position");
  private readonly figures = label("figures");
  private readonly device = element("button", { class: "device", title: "Choose the device" });
  private choices: DeviceChoice[] = [];

  constructor(
    private readonly notebook: NotebookView,
    private readonly kernel: KernelControl,
  ) {
    const { session, queue } = notebook;
    const parts = [this.state, this.position, label("spacer"), this.figures, this.device];
    this.element = element("footer", { class: "status-bar" }, ...parts);
    this.state.onclick = () =>
      notebook.unseenFailure
        ? notebook.goToFailure()
        : notebook.select(queue.running ?? notebook.active);
    attachMenu(this.device, () => this.deviceMenu());
    session.on("state", () => this.drawState());
    session.on("info", () => this.drawDevice());
    session.on("figures", (figures) => this.drawFigures(figures));
    notebook.on("queue", () => this.drawState());
    notebook.on("outline", () => notebook.unseenFailure && this.drawState());
    notebook.on("select", () => this.drawPosition());
    for (const type of ["focusin", "focusout"]) {
      notebook.element.addEventListener(type, () => this.drawPosition());
    }
    this.drawState();
    this.drawDevice();
    // Asking for adapters costs time that the start of the kernel needs more.
    void session.ready
      .catch(() => {})
      .then(async () => {
        this.choices = await deviceChoices();
      });
  }

  private drawState(): void {
    const { session, queue, cells, unseenFailure } = this.notebook;
    const state = session.state === "idle" && queue.isBusy ? "busy" : session.state;
    const waiting = queue.waitingCount ? `, ${queue.waitingCount} queued` : "";
    const failed = state === "idle" && unseenFailure && cells.indexOf(unseenFailure) + 1;
    this.state.dataset.state = failed ? "failed" : state;
    this.state.textContent = failed ? `Cell ${failed} failed` : STATE_WORDS[state] + waiting;
    this.state.title = failed ? "Go to the error" : "Go to the running cell";
    if (state !== "starting") return;
    fill(this.figures);
    this.drawDevice();
  }

  private drawPosition(): void {
    const { activeIndex, cells, active } = this.notebook;
    const mode = document.activeElement === active.editor?.contentDOM ? "Edit" : "Command";
    this.position.textContent = `Cell ${activeIndex + 1} of ${cells.length} · ${mode} mode`;
  }

  private drawDevice(): void {
    const { info, options } = this.notebook.session;
    const adapter = info?.adapter;
    const isMissing = info && !adapter && options.device !== "cpu";
    fill(
      this.device,
      icon(adapter ? Zap : Cpu),
      info ? (adapter?.name ?? "CPU") : "Device",
      adapter?.is_software && label("flag", "software"),
      isMissing && label("flag", "no WebGPU"),
      icon(ChevronUp),
    );
  }

  private drawFigures(figures: Figures): void {
    const figure = (text: string, title: string) => element("span", { title }, text);
    const { pipeline_hits: hits, pipeline_misses: misses } = figures;
    const python = figure(
      `Python ${formatBytes(figures.python_bytes)}`,
      "Python's heap. It ends at 4 GiB, and only a restart shrinks it.",
    );
    python.classList.toggle("flag", figures.python_bytes > HIGH_PYTHON_BYTES);
    const onGpu = [
      figure(count(figures.dispatches, "dispatch", "dispatches"), "Kernels run on the GPU"),
      figure(`Cache ${count(hits, "hit")}`, `Pipeline cache: ${count(misses, "miss", "misses")}`),
      figure(`GPU ${formatBytes(figures.gpu_bytes)}`, "GPU memory in use"),
    ];
    const threads = figure(
      count(figures.threads, "thread"),
      "With no cell running, Stop ends them",
    );
    const hasGpu = this.notebook.session.info?.adapter;
    fill(this.figures, figures.threads > 0 && threads, ...(hasGpu ? onGpu : []), python);
  }

  private deviceMenu(): MenuItems {
    const { info, options } = this.notebook.session;
    const offered = this.choices.some(({ device }) => device === options.device);
    const current = offered ? options.device : this.choices[0]?.device;
    const items: MenuItems = this.choices.map(({ device, label }) => ({
      label,
      checked: device === current,
      run: () => device !== current && this.kernel.chooseDevice(device),
    }));
    if (info && options.device !== "cpu" && info.adapter?.is_software !== false) {
      items.push(null, {
        label: "How to turn on the GPU",
        run: () => explainAdapter(info.adapter),
      });
    }
    return items.length ? items : [{ label: "Looking for adapters…", disabled: true, run() {} }];
  }
}
