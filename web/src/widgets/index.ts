// Shows ipywidgets. Their front end is large, so it is loaded on first use.
import { livingElement } from "../page/ui/living-element";
import type { Session } from "../session/session";
import type { Message } from "../shared/messages";
import type { StoredOutput } from "../shared/protocol";
import type { Manager } from "./manager";
import { Stills, WIDGET_MIME } from "./stills";

/** Draws one output inside an Output widget, just as a cell would. */
export type RenderOutput = (output: StoredOutput) => HTMLElement;

export class Widgets {
  readonly stills = new Stills();
  private manager: Promise<Manager> | undefined;
  private readonly open = new Set<string>();

  /** Make one for each Session, before any cell runs. */
  constructor(
    private readonly session: Session,
    private readonly renderOutput: RenderOutput,
    private readonly onChange: () => void,
  ) {
    session.on("comm", (message) => this.receive(message));
    session.on("state", (state) => {
      if (state === "starting" || state === "dead") this.forgetKernel();
    });
  }

  /** The view for a WIDGET_MIME value, or its still form if the kernel no longer has it. */
  render(view: unknown): HTMLElement[] {
    const id = String((view as { model_id?: unknown } | null)?.model_id);
    const { manager } = this;
    if (manager && this.open.has(id))
      return [livingElement("tablab-widget", async (host) => (await manager).show(id, host))];
    const data = { [WIDGET_MIME]: { model_id: id } };
    const outputs = this.stills.outputsFor({ output_type: "display_data", data, metadata: {} });
    return outputs.map(this.renderOutput);
  }

  private receive(message: Message): void {
    this.stills.receive(message);
    if (message.msg_type === "comm_open") this.open.add(message.content.comm_id);
    if (message.msg_type === "comm_close") this.open.delete(message.content.comm_id);
    this.manager ??= import("./manager").then(({ Manager }) =>
      Manager.create(this.session, this.renderOutput, (id, png) => {
        this.stills.setPicture(id, png);
        this.onChange();
      }),
    );
    void this.manager.then((manager) => manager.receive(message));
  }

  private forgetKernel(): void {
    void this.manager?.then((manager) => manager.retire());
    this.manager = undefined;
    this.open.clear();
  }
}
