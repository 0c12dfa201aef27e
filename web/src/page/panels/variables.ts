// The kernel's variables. Listing them reads nothing back from the GPU.
import { Braces } from "lucide";
import type { Variable } from "../../shared/protocol";
import type { NotebookView } from "../notebook/notebook";
import { box, element, fill, label } from "../ui/dom";
import { formatBytes } from "../ui/format";
import type { Panel } from "./sidebar";

const SETTLE_MS = 200;

function drawVariable({ name, type, shape, dtype, device, bytes, preview }: Variable): HTMLElement {
  const details = [shape, dtype, bytes ? formatBytes(bytes) : "", preview].filter(Boolean);
  return box(
    "variable",
    box(
      "variable-head",
      element("code", {}, name),
      label("muted", type),
      device && label("tag", device),
    ),
    details.length > 0 && box("variable-details", details.join(" · ")),
  );
}

export class VariablesPanel implements Panel {
  readonly name = "Variables";
  readonly icon = Braces;
  readonly element = element("div", { class: "panel-body", tabindex: 0 });

  constructor(private readonly notebook: NotebookView) {
    notebook.session.on("state", (state) => state === "starting" && this.draw([]));
    // The kernel sends its figures after a widget's callback too, which is no cell.
    let timer: ReturnType<typeof setTimeout> | undefined;
    const refreshSoon = () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.element.isConnected && this.refresh(), SETTLE_MS);
    };
    notebook.session.on("figures", refreshSoon);
    notebook.session.on("state", refreshSoon);
    this.draw([]);
  }

  refresh(): void {
    const { session, queue } = this.notebook;
    // The kernel answers between cells, and the end of each cell brings another refresh.
    if (session.state === "idle" && !queue.running) {
      session.variables().then(
        (variables) => this.draw(variables),
        () => this.draw([]),
      );
    }
  }

  private draw(variables: Variable[]): void {
    const hint = element("p", { class: "hint" }, "Variables appear here after a cell has run.");
    fill(this.element, ...(variables.length ? variables.map(drawVariable) : [hint]));
  }
}
