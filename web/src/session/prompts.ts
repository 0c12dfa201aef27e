// The host calls by which a cell turns to the user: input(), and Colab's upload and download.
import { download } from "../shared/download";
import type { Host } from "./host-calls";

/** `signal` fires on Stop and on restart: take the prompt away. The promise may stay unsettled. */
export interface Prompts {
  /** The kernel itself then prints the prompt and the answer (never a password) as output. */
  onInput?(prompt: string, password: boolean, signal: AbortSignal): Promise<string | undefined>;
  /** Show a file chooser in the cell. An empty list means that the user cancelled. */
  onUpload?(signal: AbortSignal): Promise<File[]>;
}

export function promptCalls(current: () => Prompts | undefined): Host {
  return {
    async input({ prompt, password }, _data, signal) {
      const answer = await current()?.onInput?.(String(prompt), Boolean(password), signal);
      return { value: answer !== undefined, data: new TextEncoder().encode(answer ?? "") };
    },

    async choose_files(_args, _data, signal) {
      const files = await current()?.onUpload?.(signal);
      if (!files) throw new Error("there is no page here to choose files in");
      const data = new Uint8Array(await new Blob(files).arrayBuffer());
      return { value: files.map(({ name, size }) => ({ name, size })), data };
    },

    async offer_file({ name }, data) {
      download(String(name), data ?? "");
      return {};
    },
  };
}
