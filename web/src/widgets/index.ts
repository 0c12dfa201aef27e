// Shows ipywidgets. Their front end is large, so it is loaded on first use.
import { livingElement } from "../page/ui/living-element";
import type { Session } from "../session/session";
import type { Message } from "../shared/messages";
import type { StoredOutput } from "../shared/protocol";
import type { Manager } from "./manager";

export const WIDGET_MIME = "application/vnd.jupyter.widget-view+json";

/** Draws one output inside an Output widget, just as a cell would. */
export type RenderOutput = (output: StoredOutput) => HTMLElement;

export class Widgets {
  private manager: Promise<Manager> | undefined;
  private readonly open = new Set<string>();

  /** Make one for each Session, before any cell runs. */
  constructor(
    private readonly session: Session,
    private readonly renderOutput: RenderOutput,
  ) {
    session.on("comm", (message) => this.receive(message));
    session.on("state", (state) => {
      if (state === "starting" || state === "dead") this.forgetKernel();
    });
  }

  /** The view for a WIDGET_MIME value, or null if the kernel has no such widget (a saved one). */
  render(view: unknown): HTMLElement | null {
    const id = String((view as { model_id?: unknown } | null)?.model_id);
    const { manager } = this;
    if (!manager || !this.open.has(id)) return null;
    return livingElement("tablab-widget", async (host) => (await manager).show(id, host));
  }

  private receive(message: Message): void {
    if (message.msg_type === "comm_open") this.open.add(message.content.comm_id);
    if (message.msg_type === "comm_close") this.open.delete(message.content.comm_id);
    this.manager ??= import("./manager").then(({ Manager }) =>
      Manager.create(this.session, this.renderOutput),
    );
    void this.manager.then((manager) => manager.receive(message));
  }

  private forgetKernel(): void {
    void this.manager?.then((manager) => manager.retire());
    this.manager = undefined;
    this.open.clear();
  }
}
