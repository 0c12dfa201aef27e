// What an Output widget holds after each message that it captures (tablab/_kernel/comms.py).
import type { OutputMessage, StoredOutput } from "../shared/protocol";

export class Capture {
  private clearsBeforeNext = false;

  add(outputs: StoredOutput[], { msg_type, content }: OutputMessage): StoredOutput[] {
    const kept = this.clearsBeforeNext ? [] : outputs;
    this.clearsBeforeNext = msg_type === "clear_output" && content.wait;
    if (msg_type === "clear_output") return content.wait ? outputs : [];
    const last = kept.at(-1);
    if (msg_type === "stream" && last?.output_type === "stream" && last.name === content.name) {
      return kept.with(-1, { ...last, text: last.text + content.text });
    }
    return [...kept, { output_type: msg_type, ...content } as StoredOutput];
  }
}
