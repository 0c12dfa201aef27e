// One comm, in the form that the ipywidgets front end expects.
import type { ICallbacks, IClassicComm } from "@jupyter-widgets/base";
import { base64ToBuffer, bufferToBase64 } from "@jupyter-widgets/base-manager";
import type { Message } from "../shared/messages";

type Buffers = (ArrayBuffer | ArrayBufferView)[];
type Listener = (message: unknown) => void;

/** A message in Jupyter's full shape. */
export function unflatten({ content, metadata, buffers = [], parent_id }: Message) {
  const views = buffers.map((part) => new DataView(base64ToBuffer(part)));
  return { content, metadata, buffers: views, parent_header: { msg_id: parent_id } };
}

function encode(part: Buffers[number]): string {
  if (!ArrayBuffer.isView(part)) return bufferToBase64(part);
  return bufferToBase64(
    new Uint8Array(part.buffer, part.byteOffset, part.byteLength).slice().buffer,
  );
}

export class Comm implements IClassicComm {
  readonly target_name = "jupyter.widget";
  private readonly listening = Promise.withResolvers<Listener>();
  private closed: Listener = () => {};

  constructor(
    readonly comm_id: string,
    private readonly transmit: (message: Message) => Promise<void>,
  ) {}

  /** Updates can arrive before their model has been built. They wait for it, in order. */
  deliver(message: Message): void {
    void this.listening.promise.then((listener) =>
      (message.msg_type === "comm_close" ? this.closed : listener)(unflatten(message)),
    );
  }

  on_msg(listener: Listener): void {
    this.listening.resolve(listener);
  }

  on_close(listener: Listener): void {
    this.closed = listener;
  }

  open(): string {
    throw new Error("only the kernel opens comms");
  }

  send(data: unknown, callbacks?: ICallbacks, _metadata?: object, buffers?: Buffers): string {
    return this.post("comm_msg", data, callbacks, buffers);
  }

  close(data?: unknown): string {
    return this.post("comm_close", data);
  }

  private post(msg_type: string, data: unknown, callbacks?: ICallbacks, buffers: Buffers = []) {
    const msg_id = crypto.randomUUID();
    const content = { comm_id: this.comm_id, data: JSON.parse(JSON.stringify(data ?? {})) };
    // A model holds its next update back until this one is done, so a drag never piles up work.
    const done = () =>
      callbacks?.iopub?.status?.({ content: { execution_state: "idle" } } as never);
    this.transmit({ msg_type, msg_id, content, buffers: buffers.map(encode) }).then(done, () => {});
    return msg_id;
  }
}
