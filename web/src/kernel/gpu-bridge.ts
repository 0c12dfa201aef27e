// The kernel's end of the command stream. tablab/_gpu/browser.py calls it.
import type { PyBuffer } from "pyodide/ffi";
import { Mailbox, type Signals } from "../shared/mailbox";
import type { GpuLink, GpuReport, ToGpu } from "../shared/messages";
import { isStaged, Staging } from "../shared/staging";
import { withBytes } from "./python-bytes";

function mergeNews(earlier: string, later: string): string {
  if (!earlier || !later) return earlier || later;
  const [first, second]: GpuReport[] = [JSON.parse(earlier), JSON.parse(later)];
  return JSON.stringify({
    failures: [...first.failures, ...second.failures],
    compilations: [...first.compilations, ...second.compilations],
    lost: first.lost ?? second.lost,
  });
}

export function createGpuBridge(link: GpuLink, signals: Signals, heap: () => Uint32Array) {
  const mailbox = new Mailbox(signals, link.mailbox);
  const send = (request: ToGpu, transfer: Transferable[] = []) =>
    link.port.postMessage(request, transfer);
  const staging = new Staging();
  let blobs: Uint8Array[] = [];
  let ticket = 0;
  // The reply to `ticket` is still to be taken. It may hold failures, which must not be lost.
  let outstanding = false;
  let unreported = "";

  function collect(): boolean {
    const news = mailbox.receive(ticket);
    outstanding = news === undefined;
    unreported = mergeNews(unreported, news ?? "");
    return !outstanding;
  }

  return {
    open(powerPreference: GPUPowerPreference, portable: boolean): string {
      send({ kind: "open", ticket: ++ticket, powerPreference, portable });
      outstanding = false;
      unreported = "";
      let reply = mailbox.receive(ticket);
      while (reply === undefined) reply = mailbox.receive(ticket);
      return reply;
    },

    attach(blob: PyBuffer): void {
      blobs.push(withBytes(blob, (bytes) => staging.copy(bytes)));
    },

    submit(batch: number, address: number, count: number): void {
      const words = heap().slice(address / 4, address / 4 + count);
      const owned = blobs.filter((blob) => !isStaged(blob)).map((b) => b.buffer as ArrayBuffer);
      send({ kind: "submit", batch, words, blobs }, [words.buffer, ...owned]);
      blobs = [];
    },

    /** A GpuReport as JSON, "" when all is well, or undefined when Stop ended the wait. */
    finish(...ranges: number[]): string | undefined {
      if (outstanding && !collect()) return undefined;
      send({ kind: "finish", ticket: ++ticket, ranges });
      mailbox.expect(ticket);
      if (!collect()) return undefined;
      const news = unreported;
      unreported = "";
      return news;
    },

    startReading(...ranges: number[]): boolean {
      if (outstanding && !collect()) return false;
      send({ kind: "finish", ticket: ++ticket, ranges });
      outstanding = true;
      return true;
    },

    /** False when Stop ended the wait, or when there is news for the next `finish`. */
    endReading(): boolean {
      mailbox.expect(ticket);
      return outstanding && collect() && !unreported;
    },

    copyOut(position: number, target: PyBuffer): void {
      withBytes(target, (bytes) =>
        bytes.set(mailbox.window.subarray(position, position + bytes.length)),
      );
    },
  };
}
