// Lists the files of a drop, those inside folders too.

export interface Dropped {
  /** From the dropped folder down, with its name. */
  path: string;
  /** Null for an empty folder. It rejects if the file cannot be read. */
  file: (() => Promise<File>) | null;
}

export function chosenFile(file: File): Dropped {
  return { path: file.webkitRelativePath || file.name, file: async () => file };
}

async function childrenOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const batches: FileSystemEntry[][] = [];
  while (batches.at(-1)?.length !== 0) {
    batches.push(await new Promise((...settle) => reader.readEntries(...settle)));
  }
  return batches.flat();
}

async function walk(entry: FileSystemEntry): Promise<Dropped[]> {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) {
    const open = (entry as FileSystemFileEntry).file.bind(entry);
    return [{ path, file: () => new Promise((...settle) => open(...settle)) }];
  }
  try {
    // A hidden folder inside is left out whole, and may be as large as .git.
    const isHidden = path.includes("/.");
    const children = isHidden ? [] : await childrenOf(entry as FileSystemDirectoryEntry);
    return children.length
      ? (await Promise.all(children.map(walk))).flat()
      : [{ path, file: null }];
  } catch (error) {
    return [{ path, file: () => Promise.reject(error) }];
  }
}

/** Call it during the event: afterwards the browser empties `transfer`. */
export async function droppedFiles(transfer: DataTransfer): Promise<Dropped[]> {
  const lists = [...transfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) return walk(entry);
    return file ? [chosenFile(file)] : [];
  });
  return (await Promise.all(lists)).flat();
}
