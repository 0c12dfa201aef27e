// Runs an anywidget's module. Its model here mirrors the one that the page keeps.
import { listen, remote, scriptUrl, tell } from "./link";
import { styleSheet } from "./loading";
import { importFrom, runnable } from "./modules";
import { pictureSoon } from "./picture";
import type { Buffers, State } from "./protocol";

type Listener = (...values: unknown[]) => void;

function createModel(state: State) {
  let listeners: [event: string, listener: Listener][] = [];
  let unsaved: State = {};

  function emit(event: string, ...values: unknown[]): void {
    for (const [name, listener] of listeners) if (name === event) listener(...values);
    pictureSoon();
  }

  function change(values: State): void {
    const names = Object.keys(values).filter((name) => values[name] !== state[name]);
    Object.assign(state, values);
    for (const name of names) emit(`change:${name}`, model, state[name]);
    if (names.length) emit("change", model);
  }

  const model = {
    get: (name: string) => state[name],
    set(name: string | State, value?: unknown): void {
      const values = typeof name === "string" ? { [name]: value } : name;
      Object.assign(unsaved, values);
      change(values);
    },
    save_changes(): void {
      tell({ kind: "state", state: unsaved });
      unsaved = {};
    },
    on(events: string, listener: Listener): void {
      const added = events.split(/\s+/).map((event): [string, Listener] => [event, listener]);
      listeners = [...listeners, ...added];
    },
    off(event?: string | null, listener?: Listener | null): void {
      listeners = listeners.filter(
        ([name, each]) => (event && name !== event) || (listener && each !== listener),
      );
    },
    send(content: unknown, _callbacks?: unknown, buffers: Buffers = []): void {
      tell({ kind: "custom", content, buffers });
    },
  };
  listen((message) => {
    if (message.kind === "state") change(message.state);
    if (message.kind === "custom") emit("msg:custom", message.content, message.buffers);
  });
  return model;
}

/** Calls a method that Python has marked with `anywidget.experimental.command`. */
function invoke(
  model: ReturnType<typeof createModel>,
  name: string,
  msg: unknown,
  buffers?: Buffers,
) {
  const id = String(Math.random());
  return new Promise((resolve) => {
    const answer: Listener = (reply, parts) => {
      if ((reply as State | null)?.id !== id) return;
      model.off("msg:custom", answer);
      resolve([(reply as State).response, parts]);
    };
    model.on("msg:custom", answer);
    model.send({ id, kind: "anywidget-command", name, msg }, undefined, buffers);
  });
}

export async function showWidget(state: State): Promise<void> {
  const model = createModel(state);
  const el = document.body.appendChild(document.createElement("div"));
  try {
    const [esm, css] = [String(state._esm), String(state._css ?? "")];
    const inline = Object.assign(document.createElement("style"), { textContent: css });
    document.head.append(remote(css) ? await styleSheet(css) : inline);
    const module = await importFrom()(remote(esm) ?? scriptUrl(await runnable(esm)));
    const widget = typeof module.default === "function" ? await module.default() : module.default;
    const experimental = {
      invoke: (name: string, msg: unknown, options?: { buffers?: Buffers }) =>
        invoke(model, name, msg, options?.buffers),
    };
    // The widget ends with its frame.
    const shared = { model, experimental, signal: new AbortController().signal };
    await widget?.initialize?.(shared);
    await (widget ?? module).render?.({ ...shared, el });
  } catch (error) {
    el.textContent = `This widget cannot be shown: ${error}`;
  }
}
