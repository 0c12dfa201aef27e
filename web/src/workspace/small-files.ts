// Fetches small files in batches once a cell reads many, as a pass over a data set does.
//
// Each is handed out once, so a file that is read again comes from the disk. What is held is
// checked against the disk, all in one call, whenever the last check has grown old.
import { type FileInfo, nameOf, parentOf, type WorkspaceCall } from "./calls";

/** Of tablab/_server/kernel_batches.py. */
const SMALL_BYTES = 256 << 10;
const READS_BEFORE_BATCHES = 8;
/** What a batch may bring for each file read so far: about what one more call would cost. */
const GROWTH = { files: 48, bytes: 256 << 10 };
const MAX_BATCH = { files: 4096, bytes: 8 << 20 };
const MAX_HELD = { files: 16_384, bytes: 256 << 20 };
/** A check is trusted for so many times as long as it took, but never past the limit. */
const TRUST = { factor: 20, limitMs: 2000 };
/** File systems and clocks may round a file's time down by this much. */
const CLOCK_SLACK_MS = 50;

type Call = (method: WorkspaceCall, args: object, bytes?: Uint8Array) => { data: Uint8Array };

interface Held {
  info: FileInfo;
  stamp: string;
  data: Uint8Array;
}

/** The files with one ending in a folder, or in it and its siblings. */
interface Group {
  paths: string[];
  /** Those that turned out to be large or gone have no place. */
  places: Map<string, number>;
  /** Read in this pass. */
  used: Set<string>;
  repeats: number;
  /** Of the files that were read, by which a batch's size is foreseen. */
  seen: { files: number; bytes: number };
}

const encode = (value: unknown) => new TextEncoder().encode(JSON.stringify(value));
const decode = (bytes: Uint8Array) => JSON.parse(new TextDecoder().decode(bytes));
const suffixOf = (path: string) => /\.[^.]*$/.exec(nameOf(path))?.[0] ?? "";

export class SmallFiles {
  private readonly held = new Map<string, Held>();
  private readonly groups = new Map<string, Group>();
  /** For each folder, those in it from which small files were read. */
  private readonly visited = new Map<string, Set<string>>();
  private readonly firstReads = new Set<string>();
  private heldBytes = 0;
  private reads = 0;
  private checked = { at: 0, wallTime: 0, trustedMs: 0, waits: -1 };

  /** `waits` counts the times that the cell slept or asked the page: news may have come then. */
  constructor(
    private readonly call: Call,
    private readonly waits: () => number,
  ) {}

  clear(): void {
    for (const each of [this.held, this.groups, this.visited, this.firstReads]) each.clear();
    this.heldBytes = this.reads = 0;
  }

  drop(path: string): void {
    this.heldBytes -= this.held.get(path)?.data.length ?? 0;
    this.held.delete(path);
  }

  /** What the disk has just said of some file. If that is news, the cell may expect more. */
  noteLook(before: FileInfo | null | undefined, now: FileInfo | null): void {
    const isNews =
      before === undefined
        ? now !== null && now.modified >= this.checked.wallTime - CLOCK_SLACK_MS
        : JSON.stringify(before) !== JSON.stringify(now);
    if (isNews) this.checked.waits = -1;
  }

  peek(path: string): Held | undefined {
    if (!this.held.has(path)) return undefined;
    if (performance.now() - this.checked.at > this.checked.trustedMs) this.check();
    return this.checked.waits === this.waits() ? this.held.get(path) : undefined;
  }

  /** After each opening of a file for reading, whether or not it was held. */
  noteRead(path: string, { size }: FileInfo): void {
    const wasHeld = this.held.has(path);
    this.drop(path);
    if (size > SMALL_BYTES) return;
    // Polling one file must not start batches, so only different ones count.
    if (this.firstReads.size < READS_BEFORE_BATCHES) {
      this.firstReads.add(path);
      return;
    }
    const group = this.groupOf(path);
    if (!group.used.has(path)) this.reads++;
    else if (++group.repeats < READS_BEFORE_BATCHES) return;
    else [group.used, group.repeats] = [new Set(), 0];
    group.used.add(path);
    group.seen.files++;
    group.seen.bytes += size;
    const place = group.places.get(path);
    if (!wasHeld && place !== undefined) this.fetch(group, this.choose(group, place));
  }

  private groupOf(path: string): Group {
    const [folder, suffix] = [parentOf(path), suffixOf(path)];
    const above = parentOf(folder);
    const siblings = this.visited.get(above) ?? new Set();
    if (folder) this.visited.set(above, siblings.add(folder));
    // As with a folder for each class, which may hold only a few files.
    const isNested = folder !== "" && siblings.size > 3;
    const request = { path: isNested ? above : folder, suffix, isNested };
    const key = JSON.stringify(request);
    let group = this.groups.get(key);
    if (!group) {
      const paths: string[] = decode(this.call("files.small", request).data);
      const places = new Map(paths.map((each, place) => [each, place]));
      group = { paths, places, used: new Set(), repeats: 0, seen: { files: 0, bytes: 0 } };
      this.groups.set(key, group);
    }
    return group;
  }

  /** Batches grow with the reads so far, so that a look at a few files stays cheap. */
  private choose({ paths, places, used, seen }: Group, after: number): string[] {
    const chosen: string[] = [];
    const free = { files: MAX_HELD.files - this.held.size, bytes: MAX_HELD.bytes - this.heldBytes };
    // When little is free, a batch would cost as much as the reads that it saves.
    if (free.files < GROWTH.files || free.bytes < MAX_BATCH.bytes) return chosen;
    const room = Math.min(GROWTH.bytes * this.reads, MAX_BATCH.bytes);
    const fitting = (room * seen.files) / (seen.bytes || 1);
    const count = Math.min(GROWTH.files * this.reads, MAX_BATCH.files, free.files, fitting);
    for (let step = 1; step < paths.length && chosen.length < count; step++) {
      const path = paths[(after + step) % paths.length];
      if (places.has(path) && !used.has(path) && !this.held.has(path)) chosen.push(path);
    }
    return chosen;
  }

  private fetch(group: Group, paths: string[]): void {
    if (!paths.length) return;
    const started = performance.now();
    const wallTime = Date.now();
    const { data } = this.call("files.readMany", {}, encode(paths));
    let position = data.indexOf(0);
    const found: ({ info: FileInfo; stamp: string } | null)[] = decode(
      data.subarray(0, position++),
    );
    if (!this.held.size) this.noteChecked(started, wallTime);
    found.forEach((about, place) => {
      if (!about) {
        group.places.delete(paths[place]);
        return;
      }
      this.held.set(paths[place], {
        ...about,
        data: data.slice(position, position + about.info.size),
      });
      position += about.info.size;
      this.heldBytes += about.info.size;
    });
  }

  private check(): void {
    const [started, wallTime, paths] = [performance.now(), Date.now(), [...this.held.keys()]];
    const stamps: (string | null)[] = decode(this.call("files.stamps", {}, encode(paths)).data);
    paths.forEach((path, place) => {
      if (stamps[place] !== this.held.get(path)?.stamp) this.drop(path);
    });
    this.noteChecked(started, wallTime);
  }

  private noteChecked(started: number, wallTime: number): void {
    const at = performance.now();
    const trustedMs = Math.min((at - started) * TRUST.factor, TRUST.limitMs);
    this.checked = { at, wallTime, trustedMs, waits: this.waits() };
  }
}
