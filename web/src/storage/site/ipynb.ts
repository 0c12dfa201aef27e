// Notebook files on a static site, which has no server to read them. It knows nbformat 4 alone,
// since the export has converted what it published.
import { type Cell, type Json, type Notebook, StorageError } from "../types";

const FIRST_MINOR_WITH_IDS = 5;
const VALID_ID = /^[\w-]{1,64}$/;

const joined = (text: unknown) => (Array.isArray(text) ? text.join("") : text);

const mapValues = (record: Json, change: (value: Json, key: string) => unknown): Json =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

const joinBundle = (bundle: Json) =>
  mapValues(bundle, (value, mime) => (/[/+]json$/.test(mime) ? value : joined(value)));

function joinOutput(output: Json): Json {
  if (output.text) return { ...output, text: joined(output.text) };
  return output.data ? { ...output, data: joinBundle(output.data) } : output;
}

export function parseNotebook(text: string, name: string): Notebook {
  const taken = new Set<string>();

  function readCell(stored: Json): Cell {
    const isUsable = VALID_ID.test(stored.id ?? "") && !taken.has(stored.id);
    const id = isUsable ? stored.id : crypto.randomUUID();
    taken.add(id);
    const source = String(joined(stored.source) ?? "");
    const cell: Cell = { cell_type: "raw", metadata: {}, ...stored, id, source };
    if (cell.cell_type === "code") cell.outputs = (cell.outputs ?? []).map(joinOutput);
    if (cell.attachments) cell.attachments = mapValues(cell.attachments, joinBundle);
    return cell;
  }

  try {
    const stored = JSON.parse(text);
    if (stored.nbformat !== 4) throw new Error("a static site reads only nbformat 4");
    return { metadata: {}, nbformat_minor: 0, ...stored, cells: stored.cells.map(readCell) };
  } catch (error) {
    throw new StorageError("broken", `${name} cannot be opened: ${(error as Error).message}`);
  }
}

export function serializeNotebook(notebook: Notebook): Blob {
  const hasIds = notebook.nbformat_minor >= FIRST_MINOR_WITH_IDS;
  const cells = notebook.cells.map((cell) => ({
    ...cell,
    id: hasIds ? cell.id : undefined,
    source: cell.source.match(/[^\n]*\n|[^\n]+/g) ?? [],
  }));
  return new Blob([JSON.stringify({ ...notebook, cells }, null, 1), "\n"]);
}

export function newNotebook(): Notebook {
  const kernelspec = { display_name: "Python 3", language: "python", name: "python3" };
  const cell = { id: "cell-1", cell_type: "code", source: "", metadata: {} };
  const cells = [{ ...cell, outputs: [], execution_count: null }];
  return { cells, metadata: { kernelspec }, nbformat: 4, nbformat_minor: FIRST_MINOR_WITH_IDS };
}
