// anywidget. A widget's own module is cell code, so it runs in a sandboxed frame.
import { DOMWidgetModel, DOMWidgetView } from "@jupyter-widgets/base";
import type { Buffers, FromFrame, State, ToFrame } from "../frame/protocol";
import { runOrOffer } from "../page/outputs/sandbox";
import type { Manager } from "./manager";

/** These say what the page is to draw, or are its own objects. */
const PAGES_OWN = /^(layout|_(model|view)_(name|module|module_version)|_dom_classes)$/;

function shared(state: State): State {
  return Object.fromEntries(Object.entries(state).filter(([name]) => !PAGES_OWN.test(name)));
}

export class AnyModel extends DOMWidgetModel {
  /** The stock one copies by JSON, which would lose binary values. */
  override serialize(state: State) {
    return structuredClone(state) as never;
  }
}

export class AnyView extends DOMWidgetView {
  private life: AbortController | undefined;

  override render(): void {
    this.el.classList.add("widget-sandbox");
    this.listenTo(this.model, "change:_esm change:_css", () => this.start());
    this.start();
  }

  override remove(): void {
    this.life?.abort();
    super.remove();
  }

  private start(): void {
    this.life?.abort();
    this.life = new AbortController();
    const { model } = this;
    const manager = model.widget_manager as Manager;
    const sandboxed = {
      content: () => ({ html: "<body>", widget: shared(model.attributes) }),
      callHost: manager.session.callHost,
      signal: this.life.signal,
      onPicture: (png: string) => manager.onPicture(model.model_id, png),
      connect: (send: (message: ToFrame) => void) => this.connect(send),
    };
    this.el.replaceChildren();
    void runOrOffer(this.el, sandboxed, false);
  }

  private connect(send: (message: ToFrame) => void): (message: FromFrame) => void {
    const { model } = this;
    this.listenTo(model, "change", (_model: unknown, options?: { view?: unknown }) => {
      const state = shared(model.changedAttributes() || {});
      if (options?.view !== this) send({ kind: "state", state });
    });
    this.listenTo(model, "msg:custom", (content: unknown, buffers: Buffers) =>
      send({ kind: "custom", content, buffers }),
    );
    return (message) => {
      if (message.kind === "custom") {
        model.send(message.content as never, undefined, message.buffers as ArrayBuffer[]);
      } else if (message.kind === "state") {
        const known = Object.entries(shared(Object(message.state))).filter(([name]) =>
          Object.hasOwn(model.attributes, name),
        );
        model.set(Object.fromEntries(known), { view: this });
        this.touch();
      }
    };
  }
}
