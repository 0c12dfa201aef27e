// The first rows of a CSV or TSV file, as a table.
import { element } from "../ui/dom";

export const MOST_ROWS = 200;
const MOST_COLUMNS = 100;
const SEPARATORS = ["\t", ";", "|", ","];

function* rowsOf(text: string, separator: string): Generator<string[]> {
  const field = new RegExp(
    `(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))([${separator}]|\r\n?|\n|$)`,
    "gy",
  );
  let row: string[] = [];
  for (const [whole, quoted, bare, end] of text.matchAll(field)) {
    if (!whole && !row.length) return;
    row.push(quoted?.replaceAll('""', '"') ?? bare);
    if (end === separator) continue;
    if (row.length > 1 || row[0].trim()) yield row;
    row = [];
  }
}

/** Empty if the rows are uneven or too wide. */
function firstRows(text: string, separator: string): string[][] {
  const rows: string[][] = [];
  for (const row of rowsOf(text, separator)) if (rows.push(row) > MOST_ROWS) break;
  const width = rows[0]?.length ?? 0;
  return width < 2 || width > MOST_COLUMNS || rows.some((row) => row.length !== width) ? [] : rows;
}

/** Null if the file is no table, or plain text shows it better. */
export function previewTable(text: string, name: string): HTMLTableElement | null {
  if (!/\.(csv|tsv|tab|psv)$/i.test(name)) return null;
  // Excel may name its separator in a first line. Commas come last, as they may be decimal ones.
  const body = text.replace(/^sep=.\r?\n/, "");
  const rows = SEPARATORS.map((separator) => firstRows(body, separator)).find(
    ({ length }) => length,
  );
  if (!rows) return null;
  const drawRow = (row: string[], index: number) =>
    element("tr", {}, ...row.map((value) => element(index ? "td" : "th", {}, value)));
  return element("table", {}, ...rows.map(drawRow));
}
