// Reads TensorBoard's event files: protocol buffers, each framed by its length and two checksums.

export type Logged = { tag: string; step: number } & (
  | { kind: "scalars"; value: number }
  | { kind: "images"; value: Uint8Array<ArrayBuffer> }
  | { kind: "histograms"; value: Histogram }
  | { kind: "text"; value: string }
  | { kind: "settings"; value: [name: string, value: string][] }
);

export interface Histogram {
  min: number;
  max: number;
  /** The right edge of each bucket. */
  limits: number[];
  counts: number[];
}

type Bytes = Uint8Array<ArrayBuffer>;

const LENGTH_BYTES = 8;
const CHECKSUM_BYTES = 4;
const [FLOAT, DOUBLE, STRING] = [1, 2, 7];
const CASTAGNOLI = 0x82f63b78;
const CHECKSUMS = Int32Array.from({ length: 256 }, (_, byte) => {
  let value = byte;
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? CASTAGNOLI : 0);
  return value;
});
const decoder = new TextDecoder();

const viewOf = (bytes: Bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

function maskedChecksum(bytes: Bytes): number {
  let state = -1;
  for (const byte of bytes) state = CHECKSUMS[(state ^ byte) & 0xff] ^ (state >>> 8);
  return (((~state >>> 15) | (~state << 17)) + 0xa282ead8) >>> 0;
}

/** A message's fields, by number. */
class Fields {
  private readonly values: [number, bigint | Bytes][] = [];

  constructor(bytes: Bytes = new Uint8Array()) {
    let at = 0;
    const varint = () => {
      let value = 0n;
      for (let shift = 0n; ; shift += 7n) {
        value |= BigInt(bytes[at] & 0x7f) << shift;
        if (!(bytes[at++] & 0x80)) return value;
      }
    };
    while (at < bytes.length) {
      const key = Number(varint());
      const type = key & 7;
      const size = type === 0 ? 0 : type === 2 ? Number(varint()) : type === 1 ? 8 : 4;
      this.values.push([key >> 3, type === 0 ? varint() : bytes.subarray(at, at + size)]);
      at += size;
    }
  }

  all(field: number): Bytes[] {
    const found = this.values.filter(([number]) => number === field).map(([, value]) => value);
    return found.filter((value) => typeof value !== "bigint");
  }

  has = (field: number) => this.values.some(([number]) => number === field);
  message = (field: number) => new Fields(this.all(field)[0]);
  text = (field: number) => decoder.decode(this.all(field)[0]);

  integer(field: number): number {
    const value = this.values.find(([number]) => number === field)?.[1];
    return typeof value === "bigint" ? Number(BigInt.asIntN(64, value)) : 0;
  }

  /** Packed or not. */
  floats(field: number, size: 4 | 8): number[] {
    return this.all(field).flatMap((bytes) => {
      const view = viewOf(bytes);
      return Array.from({ length: Math.floor(bytes.length / size) }, (_, index) =>
        size === 4 ? view.getFloat32(index * 4, true) : view.getFloat64(index * 8, true),
      );
    });
  }
}

function numbersOf(tensor: Fields): number[] {
  const type = tensor.integer(1);
  if (type === FLOAT) return [...tensor.floats(4, 4), ...tensor.floats(5, 4)];
  return type === DOUBLE ? [...tensor.floats(4, 8), ...tensor.floats(6, 8)] : [];
}

function settingsOf(start: Fields): [string, string][] {
  return start.all(1).map((bytes) => {
    const entry = new Fields(bytes);
    const value = entry.message(2);
    const other = value.has(4) ? (value.integer(4) ? "True" : "False") : value.text(3);
    return [entry.text(1), String(value.floats(2, 8)[0] ?? other)];
  });
}

/** `plugins` remembers each tag's, which a writer may name only once. */
function read(value: Fields, step: number, plugins: Map<string, string>): Logged | undefined {
  const about = { tag: value.text(1), step };
  if (value.has(2)) return { ...about, kind: "scalars", value: value.floats(2, 4)[0] };
  if (value.has(4)) return { ...about, kind: "images", value: pictureOf(value.message(4).all(4)) };
  if (value.has(5)) {
    const histogram = value.message(5);
    const [[min = 0], [max = 0], limits, counts] = [1, 2, 6, 7].map((n) => histogram.floats(n, 8));
    return { ...about, kind: "histograms", value: { min, max, limits, counts } };
  }
  const [data, tensor] = [value.message(9).message(1), value.message(8)];
  if (data.has(1)) plugins.set(about.tag, data.text(1));
  const plugin = plugins.get(about.tag);
  if (plugin === "hparams" && data.message(2).has(3)) {
    return { ...about, kind: "settings", value: settingsOf(data.message(2).message(3)) };
  }
  if (plugin === "text" && tensor.integer(1) === STRING) {
    const text = tensor.all(8).map((bytes) => decoder.decode(bytes));
    const tag = about.tag.replace(/\/text_summary$/, "");
    return { tag, step, kind: "text", value: text.join("\n\n") };
  }
  // The first two strings are the width and the height.
  if (plugin === "images")
    return { ...about, kind: "images", value: pictureOf(tensor.all(8).slice(2)) };
  const numbers = numbersOf(tensor);
  if (!numbers.length) return undefined;
  if (plugin === "scalars") return { ...about, kind: "scalars", value: numbers[0] };
  if (plugin !== "histograms") return undefined;
  const [lefts, limits, counts] = [0, 1, 2].map((at) => numbers.filter((_, n) => n % 3 === at));
  const histogram = { min: lefts[0], max: limits[limits.length - 1], limits, counts };
  return { ...about, kind: "histograms", value: histogram };
}

/** A copy, so that the piece of the file around it can go. */
const pictureOf = ([first]: Bytes[]) => first?.slice() ?? new Uint8Array();

/** Takes a file piece by piece, and keeps the end of a record that is still being written. */
export class EventReader {
  /** Nothing after a bad checksum is read. */
  isDamaged = false;
  private rest: Bytes = new Uint8Array();
  private readonly plugins = new Map<string, string>();

  *add(piece: Uint8Array): Generator<Logged> {
    const bytes = new Uint8Array(this.rest.length + piece.length);
    bytes.set(this.rest);
    bytes.set(piece, this.rest.length);
    const view = viewOf(bytes);
    const isSound = (start: number, end: number) =>
      maskedChecksum(bytes.subarray(start, end)) === view.getUint32(end, true);
    let at = 0;
    while (at + LENGTH_BYTES + CHECKSUM_BYTES <= bytes.length) {
      const start = at + LENGTH_BYTES + CHECKSUM_BYTES;
      const end = start + Number(view.getBigUint64(at, true));
      const isWhole = end + CHECKSUM_BYTES <= bytes.length;
      this.isDamaged ||= !isSound(at, at + LENGTH_BYTES) || (isWhole && !isSound(start, end));
      if (this.isDamaged || !isWhole) break;
      const event = new Fields(bytes.subarray(start, end));
      for (const value of event.message(5).all(1)) {
        const logged = read(new Fields(value), event.integer(2), this.plugins);
        if (logged) yield logged;
      }
      at = end + CHECKSUM_BYTES;
    }
    this.rest = bytes.slice(this.isDamaged ? bytes.length : at);
  }
}
