// What a static site keeps in the browser. All its tabs share it, so they take turns.
import { createStore, entries, get, promisifyRequest } from "idb-keyval";

const FORMAT = 1;
const REVISION = "/revision";
/** A cell's many small writes share one turn, and reach the browser's storage together. */
const TURN_MS = 300;
/** A growing file is stored whole each time, so a slow write earns a longer turn. */
const TURN_PER_WRITE_TIME = 5;
const LONGEST_TURN_MS = 3000;

export class Records {
  /** What the storage held has replaced what was known. */
  onLoad = () => {};
  /** Changes that were not waited for could not be kept. */
  onLoss = (_error: unknown) => {};
  /** The time of the last change by any tab. Undefined if the records must be read again. */
  revision: number | undefined;
  private values = new Map<string, unknown>();
  private readonly unkept = new Set<string>();
  private readonly name: string;
  private readonly store;
  private queue: Promise<unknown> = Promise.resolve();
  private turnMs = TURN_MS;
  private turn: { release(): void; timer: ReturnType<typeof setTimeout> } | undefined;

  constructor(siteId: string) {
    this.name = `tablab site ${FORMAT} ${siteId}`;
    this.store = createStore(this.name, "changes");
    addEventListener("beforeunload", (event) => {
      if (this.unkept.size === 0) return;
      this.endTurnSoon();
      event.preventDefault();
    });
  }

  /** Runs `action` on current records, and keeps all that it changed or none of it. */
  use<T>(action: () => T | Promise<T>): Promise<T> {
    return this.enqueue(async () => {
      if (this.unkept.size) await this.endTurn().catch(this.onLoss);
      await this.beginTurn();
      try {
        return await action();
      } catch (error) {
        if (this.unkept.size) this.revision = undefined;
        this.unkept.clear();
        throw error;
      } finally {
        await this.endTurn();
      }
    });
  }

  /** The same, but the changes are kept a moment later. */
  useBriefly<T>(action: () => T | Promise<T>): Promise<T> {
    return this.enqueue(() => this.beginTurn().then(action));
  }

  get<T>(key: string): T | undefined {
    return this.values.get(key) as T | undefined;
  }

  /** Undefined deletes the record. */
  set(key: string, value: unknown): void {
    if (value === undefined) this.values.delete(key);
    else this.values.set(key, value);
    this.unkept.add(key);
  }

  /** The records whose keys begin with `prefix`, by the rest of the key. */
  below<T>(prefix: string): [string, T][] {
    const found = [...this.values].filter(([key]) => key.startsWith(prefix));
    return found.map(([key, value]) => [key.slice(prefix.length), value as T]);
  }

  private enqueue<T>(step: () => Promise<T>): Promise<T> {
    const result = this.queue.then(step);
    this.queue = result.catch(() => {});
    return result;
  }

  private async beginTurn(): Promise<void> {
    if (this.turn) return;
    const { promise: released, resolve: release } = Promise.withResolvers<void>();
    await new Promise<void>((granted) =>
      navigator.locks.request(this.name, () => {
        granted();
        return released;
      }),
    );
    const timer = setTimeout(() => this.endTurnSoon(), this.turnMs);
    this.turn = { release, timer };
    const revision = (await get<number>(REVISION, this.store).catch(() => this.revision)) ?? 0;
    if (revision === this.revision) return;
    const stored = await entries(this.store).catch(() => [...this.values]);
    this.values = new Map(stored.map(([key, value]) => [String(key), value]));
    this.revision = revision;
    this.onLoad();
  }

  private endTurnSoon(): void {
    this.enqueue(() => this.endTurn()).catch(this.onLoss);
  }

  private async endTurn(): Promise<void> {
    const { turn } = this;
    if (!turn) return;
    clearTimeout(turn.timer);
    try {
      if (this.unkept.size) await this.write();
    } finally {
      this.unkept.clear();
      this.turn = undefined;
      turn.release();
    }
  }

  private async write(): Promise<void> {
    const revision = Math.max(Date.now(), (this.revision ?? 0) + 1);
    const started = performance.now();
    this.revision = undefined;
    this.set(REVISION, revision);
    await this.store("readwrite", (store) => {
      for (const key of this.unkept) {
        if (this.values.has(key)) store.put(this.values.get(key), key);
        else store.delete(key);
      }
      return promisifyRequest(store.transaction);
    });
    this.revision = revision;
    const earned = (performance.now() - started) * TURN_PER_WRITE_TIME;
    this.turnMs = Math.min(Math.max(TURN_MS, earned), LONGEST_TURN_MS);
  }
}
