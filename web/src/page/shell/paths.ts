// Paths in the opened folder, and the page addresses of notebooks.

export function folderOf(path: string): string {
  return path.split("/").slice(0, -1).join("/");
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function joinPath(folder: string, relative: string): string {
  const parts: string[] = [];
  for (const part of `${folder}/${relative}`.split("/")) {
    // A ".." too many stays, for the storage to refuse.
    if (part === ".." && parts.length && parts.at(-1) !== "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

export function notebookInAddress(): string | null {
  return new URLSearchParams(location.search).get("notebook");
}

/** Null gives the home screen. */
export function addressOf(path: string | null): string {
  return location.pathname + (path ? `?${new URLSearchParams({ notebook: path })}` : "");
}
