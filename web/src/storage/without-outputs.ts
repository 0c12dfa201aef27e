import type { Notebook } from "./types";

/** For places with room for a notebook's text, but not for all that it has shown. */
export function withoutOutputs(notebook: Notebook): Notebook {
  const bare = { outputs: [], execution_count: null };
  const cells = notebook.cells.map((cell) => (cell.outputs ? { ...cell, ...bare } : cell));
  return { ...notebook, cells };
}
