// Follows every widget's state, to give what it shows now as ordinary outputs. Those are what a
// notebook saves, so any program can show them, with no kernel and no widget library.
import type { Message } from "../shared/messages";
import type { StoredOutput } from "../shared/protocol";
import type { Json } from "../storage";
import { Capture } from "./capture";
import { joinStills, type Still, stillControl, stillHeading } from "./still-control";

export const WIDGET_MIME = "application/vnd.jupyter.widget-view+json";

/** Controls join into one output. What an Output widget or an Image holds stays as it is. */
type Piece = Still | StoredOutput;

const MEDIA: Record<string, string> = { Image: "image", Audio: "audio", Video: "video" };
const ONE_PAGE = ["Tab", "Accordion", "Stack"];

function isStill(piece: Piece): piece is Still {
  return !("output_type" in piece);
}

function joinRuns(pieces: Piece[], direction: "row" | "column"): Piece[] {
  const runs: (Still[] | StoredOutput)[] = [];
  for (const piece of pieces) {
    const last = runs.at(-1);
    if (!isStill(piece)) runs.push(piece);
    else if (Array.isArray(last)) last.push(piece);
    else runs.push([piece]);
  }
  return runs.map((run) => (Array.isArray(run) ? joinStills(run, direction) : run));
}

function display(data: Json): StoredOutput {
  return { output_type: "display_data", data, metadata: {} };
}

export class Stills {
  /** They outlive their kernel, whose widgets stay on screen. */
  private readonly widgets = new Map<string, { state: Json; capture: Capture; png?: string }>();

  receive({ msg_type, content, buffers = [] }: Message): void {
    const { comm_id: id, data } = content;
    if (msg_type === "comm_close") this.widgets.delete(id);
    if (msg_type === "comm_open") this.widgets.set(id, { state: {}, capture: new Capture() });
    const widget = this.widgets.get(id);
    if (!widget || !data) return;
    const { state } = widget;
    if (data.method === "custom") {
      if (state.outputs) state.outputs = widget.capture.add(state.outputs, data.content);
      return;
    }
    // The echo of what was captured comes late, when more may have been captured since.
    const kept = data.method === "echo_update" && { outputs: state.outputs };
    Object.assign(state, data.state, kept);
    for (const [index, path] of (data.buffer_paths ?? []).entries()) {
      if (path.length === 1) state[path[0]] = buffers[index];
    }
  }

  setPicture(id: string, png: string): void {
    const widget = this.widgets.get(id);
    if (widget) widget.png = png;
  }

  /** An output that is no widget is given as it is. */
  outputsFor(output: StoredOutput): StoredOutput[] {
    if (!("data" in output && WIDGET_MIME in output.data)) return [output];
    return joinRuns(this.ofOutput(output, []), "column").flatMap((piece) => {
      if (!isStill(piece)) return piece;
      return piece.html ? display({ "text/html": piece.html, "text/plain": piece.text }) : [];
    });
  }

  private ofOutput(output: StoredOutput, around: string[]): Piece[] {
    const view = "data" in output && (output.data?.[WIDGET_MIME] as Json | undefined);
    if (view) return this.ofWidget(String(view.model_id), around);
    const { transient: _transient, ...stored } = output as Json;
    return [stored as StoredOutput];
  }

  private stateOf(reference: unknown): Json | undefined {
    return this.widgets.get(String(reference).replace("IPY_MODEL_", ""))?.state;
  }

  private ofWidget(id: string, around: string[]): Piece[] {
    const state = this.stateOf(id);
    if (!state || around.includes(id)) return [];
    const layout = this.stateOf(state.layout) ?? {};
    if (layout.display === "none" || layout.visibility === "hidden") return [];
    const kind = String(state._model_name).replace(/Model$/, "");
    const path = [...around, id];
    if (kind === "Output")
      return state.outputs.flatMap((output: StoredOutput) => this.ofOutput(output, path));
    if (kind === "Any") {
      const png = this.widgets.get(id)?.png;
      return [
        display({ ...(png && { "image/png": png }), "text/plain": `<${state._anywidget_id}>` }),
      ];
    }
    if (kind in MEDIA) {
      if (!state.value || state.format === "url") return [];
      const mime = `${MEDIA[kind]}/${state.format}`.replace("/jpg", "/jpeg").replace("mp3", "mpeg");
      return [display({ [mime]: mime.endsWith("xml") ? utf8(state.value) : state.value })];
    }
    if (!Array.isArray(state.children)) return [stillControl(kind, state)];
    const pages = state.children.map((child: string) => this.ofWidget(child, path));
    if (!ONE_PAGE.includes(kind)) return joinRuns(pages.flat(), kind === "HBox" ? "row" : "column");
    const title = state.titles?.[state.selected_index] ?? "";
    return joinRuns([stillHeading(title), ...(pages[state.selected_index] ?? [])], "column");
  }
}

function utf8(base64: string): string {
  return new TextDecoder().decode(Uint8Array.from(atob(base64), (sign) => sign.charCodeAt(0)));
}
