// The ipywidgets front end for one life of the kernel.
import * as base from "@jupyter-widgets/base";
import { ManagerBase } from "@jupyter-widgets/base-manager";
import * as controls from "@jupyter-widgets/controls";
import { Widget } from "@lumino/widgets";
import type { Session } from "../session/session";
import type { Message } from "../shared/messages";
import { AnyModel, AnyView } from "./anywidget";
import { ClockModel, ClockView } from "./clock";
import { Comm, unflatten } from "./comm";
import type { RenderOutput } from "./index";
import { OutputModel, OutputView } from "./output";
import { inlineHtml, safeViews } from "./safe-views";
import { sliderViews } from "./sliders";

/** Gets what a widget in a sandbox shows, as a PNG in base64. */
type OnPicture = (id: string, png: string) => void;

const MODULES = new Map<string, object>([
  ["@jupyter-widgets/base", base],
  ["@jupyter-widgets/controls", { ...controls, ...safeViews, ...sliderViews }],
  ["@jupyter-widgets/output", { OutputModel, OutputView }],
  ["anywidget", { AnyModel, AnyView }],
  ["tablab", { ClockModel, ClockView }],
]);

const styled = new Promise((resolve) => {
  const href = new URL("widgets.css", import.meta.url).href;
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href });
  link.onload = link.onerror = resolve;
  document.head.append(link);
});

export class Manager extends ManagerBase {
  private readonly comms = new Map<string, Comm>();
  private readonly hosts = new Set<HTMLElement>();
  private isRetired = false;

  private constructor(
    readonly session: Session,
    readonly renderOutput: RenderOutput,
    readonly onPicture: OnPicture,
  ) {
    super();
  }

  static async create(
    session: Session,
    renderOutput: RenderOutput,
    onPicture: OnPicture,
  ): Promise<Manager> {
    await styled;
    return new Manager(session, renderOutput, onPicture);
  }

  receive(message: Message): void {
    const { comm_id, target_name } = message.content;
    if (message.msg_type !== "comm_open") {
      this.comms.get(comm_id)?.deliver(message);
      if (message.msg_type === "comm_close") this.comms.delete(comm_id);
    } else if (target_name === this.comm_target_name) {
      const comm = new Comm(comm_id, async (outgoing) => {
        if (!this.isRetired) await this.session.sendComm(outgoing);
      });
      this.comms.set(comm_id, comm);
      this.handle_comm_open(comm, unflatten(message) as never).catch(() => {});
    }
  }

  /** Draws a widget in `host`, and gives the function that takes it away. */
  async show(id: string, host: HTMLElement): Promise<() => void> {
    const view = await this.get_model(id)
      .then((model) => this.create_view(model as base.DOMWidgetModel))
      .catch(() => null);
    if (!view) return () => {};
    if (host.isConnected) Widget.attach(view.luminoWidget, host);
    host.inert = this.isRetired;
    this.hosts.add(host);
    return () => {
      this.hosts.delete(host);
      // Lumino refuses to detach a node that has left the page already.
      view.luminoWidget.clearFlag(Widget.Flag.IsAttached);
      view.remove();
      view.el.remove();
    };
  }

  /** The kernel has gone. Its widgets stay to be seen, but must not look alive. */
  retire(): void {
    this.isRetired = true;
    for (const host of this.hosts) host.inert = true;
    this.disconnect();
  }

  override inline_sanitize(source: string): string {
    return inlineHtml(source);
  }

  protected async loadClass(name: string, module: string) {
    const found = Reflect.get(MODULES.get(module) ?? {}, name);
    const bases = [base.WidgetModel, base.WidgetView];
    if (bases.some((type) => found === type || found?.prototype instanceof type)) return found;
    throw new Error(`${module} has no widget class ${name}`);
  }

  protected async _create_comm(): Promise<base.IClassicComm> {
    throw new Error("only the kernel opens comms");
  }

  protected async _get_comm_info(): Promise<object> {
    return {};
  }
}
