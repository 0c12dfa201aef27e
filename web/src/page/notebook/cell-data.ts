// Makes and converts cells as the file stores them.
import type { Cell } from "../../storage";

export type CellType = "code" | "markdown" | "raw";

export function freshId(): string {
  return crypto.randomUUID().slice(0, 8);
}

export function newCell(type: CellType, source = ""): Cell {
  return converted({ id: freshId(), cell_type: type, metadata: {}, source }, type);
}

/** The same text and metadata, with no outputs. */
export function converted(cell: Cell, type: string): Cell {
  const { outputs: _outputs, execution_count: _count, ...rest } = cell;
  const results = type === "code" ? { outputs: [], execution_count: null } : {};
  return { ...structuredClone(rest), cell_type: type, ...results };
}

export function splitAt(cell: Cell, position: number): [Cell, Cell] {
  const [first, second] = [converted(cell, cell.cell_type), converted(cell, cell.cell_type)];
  first.source = cell.source.slice(0, position).replace(/\n+$/, "");
  second.source = cell.source.slice(position).replace(/^\n+/, "");
  return [first, { ...second, id: freshId(), metadata: {} }];
}

export function merged(cells: Cell[]): Cell {
  const result = converted(cells[0], cells[0].cell_type);
  result.source = cells
    .map((cell) => cell.source)
    .filter(Boolean)
    .join("\n\n");
  for (const { attachments } of cells) {
    if (attachments) result.attachments = { ...attachments, ...result.attachments };
  }
  return result;
}
