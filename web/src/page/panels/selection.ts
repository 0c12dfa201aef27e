// Which rows of the file panel are selected.
import type { Entry } from "../../storage";

export class Selection {
  rows: Entry[] = [];
  private paths = new Set<string>();
  /** Where a range begins: the row that was last picked alone. */
  private anchor = "";

  constructor(private readonly onChange: () => void) {}

  get entries(): Entry[] {
    return this.rows.filter(({ path }) => this.paths.has(path));
  }

  has(path: string): boolean {
    return this.paths.has(path);
  }

  /** What an action on `entry` applies to. */
  around(entry: Entry): Entry[] {
    return this.has(entry.path) ? this.entries : [entry];
  }

  setRows(rows: Entry[]): void {
    this.rows = rows;
    this.select(this.entries);
  }

  pick({ path }: Entry, isRange: boolean): void {
    const ends = [this.anchor, path].map((end) => this.rows.findIndex((row) => row.path === end));
    if (isRange && this.paths.size && ends[0] >= 0) {
      this.select([...this.entries, ...this.rows.slice(Math.min(...ends), Math.max(...ends) + 1)]);
      return;
    }
    this.anchor = path;
    if (!this.paths.delete(path)) this.paths.add(path);
    this.onChange();
  }

  pickAll(): void {
    this.select(this.rows);
  }

  clear(): void {
    this.select([]);
  }

  private select(entries: Entry[]): void {
    this.paths = new Set(entries.map(({ path }) => path));
    this.onChange();
  }
}
