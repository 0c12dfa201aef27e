// The first rows of a CSV or TSV file, as a table.
import { element } from "../ui/dom";

export const MOST_ROWS = 200;
const MOST_COLUMNS = 100;

function* rowsOf(text: string, separator: string): Generator<string[]> {
  const field = new RegExp(
    `(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|\r\n?|\n|$)`,
    "gy",
  );
  let row: string[] = [];
  for (const [whole, quoted, bare, end] of text.matchAll(field)) {
    if (!whole && !row.length) return;
    row.push(quoted?.replaceAll('""', '"') ?? bare);
    if (end === separator) continue;
    yield row;
    row = [];
  }
}

/** Null if the rows are uneven or too wide, so that plain text shows them better. */
export function previewTable(text: string, separator: string): HTMLTableElement | null {
  const rows: string[][] = [];
  for (const row of rowsOf(text, separator)) if (rows.push(row) > MOST_ROWS) break;
  const width = rows[0]?.length ?? 0;
  if (width < 2 || width > MOST_COLUMNS || rows.some((row) => row.length !== width)) return null;
  const drawRow = (row: string[], index: number) =>
    element("tr", {}, ...row.map((value) => element(index ? "td" : "th", {}, value)));
  return element("table", {}, ...rows.map(drawRow));
}
