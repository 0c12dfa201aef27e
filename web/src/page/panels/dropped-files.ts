// Lists the files of a drop, those inside folders too.

export interface Dropped {
  /** From the dropped folder down, with its name. */
  path: string;
  file: File;
}

async function walk(entry: FileSystemEntry): Promise<Dropped[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((...settle) =>
      (entry as FileSystemFileEntry).file(...settle),
    );
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Dropped[][] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((...settle) =>
      reader.readEntries(...settle),
    );
    if (batch.length === 0) return found.flat();
    // Hidden files are refused, and one .DS_Store should not stop the rest.
    found.push(...(await Promise.all(batch.filter(({ name }) => !name.startsWith(".")).map(walk))));
  }
}

/** Call it during the event: afterwards the browser empties `transfer`. */
export async function droppedFiles(transfer: DataTransfer): Promise<Dropped[]> {
  const lists = [...transfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) return walk(entry);
    return file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(lists)).flat();
}
