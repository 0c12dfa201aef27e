// The kernel's end of the command stream. tablab/_gpu/browser.py calls it.
import type { PyBuffer } from "pyodide/ffi";
import { Mailbox, type Signals } from "../shared/mailbox";
import type { Batch, GpuLink, GpuReport, ToGpu } from "../shared/messages";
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
  const staging = new Staging();
  let blobs: Uint8Array[] = [];
  // It waits for the read that follows, since each message costs the browser a trip to the GPU.
  let held: Batch | undefined;
  let ticket = 0;
  // The reply to `ticket` is still to be taken. It may hold failures, which must not be lost.
  let outstanding = false;
  let unreported = "";
  const windowWords = new Uint32Array(mailbox.window.buffer, mailbox.window.byteOffset);
  let inbox = { at: 0, words: windowWords.subarray(0, 0) };

  function send(request: ToGpu): void {
    const owned = held?.blobs.filter((blob) => !isStaged(blob)).map((blob) => blob.buffer) ?? [];
    link.port.postMessage(request, owned as ArrayBuffer[]);
    held = undefined;
  }

  function sendHeld(): void {
    if (held) send({ kind: "submit", batch: held });
  }

  /** False when Stop ended the wait for an earlier reply. */
  function requestRead(ranges: number[]): boolean {
    if (outstanding) {
      sendHeld();
      if (!collect()) return false;
    }
    mailbox.announce(0);
    send({ kind: "finish", ticket: ++ticket, ranges, batch: held });
    outstanding = true;
    return true;
  }

  function collect(): boolean {
    const news = mailbox.receive(ticket);
    outstanding = news === undefined;
    heap().set(inbox.words, inbox.at);
    unreported = mergeNews(unreported, news ?? "");
    return !outstanding;
  }

  function finish(ranges: number[], meanwhile: () => void): string | undefined {
    if (!requestRead(ranges)) return undefined;
    meanwhile();
    if (!collect()) return undefined;
    const news = unreported;
    unreported = "";
    return news;
  }

  return {
    open(powerPreference: GPUPowerPreference, portable: boolean): string {
      sendHeld();
      send({ kind: "open", ticket: ++ticket, powerPreference, portable });
      outstanding = false;
      unreported = "";
      let reply = mailbox.receive(ticket);
      while (reply === undefined) reply = mailbox.receive(ticket);
      return reply;
    },

    useInbox(address: number, count: number): void {
      inbox = { at: address / 4, words: windowWords.subarray(0, count) };
    },

    attach(blob: PyBuffer): void {
      blobs.push(withBytes(blob, (bytes) => staging.copy(bytes)));
    },

    submit(serial: number, address: number, count: number, withRead: boolean): void {
      sendHeld();
      held = { serial, words: heap().slice(address / 4, address / 4 + count), blobs };
      blobs = [];
      if (!withRead) sendHeld();
    },

    /** A GpuReport as JSON, "" when all is well, or undefined when Stop ended the wait. */
    finish: (...ranges: number[]) => finish(ranges, () => mailbox.expect(ticket)),

    /** As `finish`, and the window from `position` on goes into `target` while it arrives. */
    download(position: number, target: PyBuffer, ...ranges: number[]): string | undefined {
      return withBytes(target, (bytes) => {
        const source = mailbox.window.subarray(position, position + bytes.length);
        let copied = 0;
        const copyUpTo = (end: number) => {
          const part = source.subarray(copied, end - position);
          bytes.set(part, copied);
          copied += part.length;
        };
        const news = finish(ranges, () => mailbox.follow(ticket, copyUpTo));
        if (news !== undefined) copyUpTo(position + bytes.length);
        return news;
      });
    },

    startReading: (...ranges: number[]) => requestRead(ranges),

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
