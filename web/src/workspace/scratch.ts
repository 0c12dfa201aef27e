// Outside the opened folder, files are in memory and end with the kernel. So they can be made only
// where that is expected: a model saved to ../results would otherwise be lost without a word.
import { isWithin } from "./calls";
import type { Runtime } from "./emscripten";

const SCRATCH = ["/tmp", "/dev/shm", "/home/pyodide"];
/** Libraries keep caches beside their code. */
const PYTHON_FOLDER = /^\/lib\/python[\d.]+(\/|$)/;
/** Pyodide makes it whenever a Python exception passes into JavaScript, as in `asyncio.run`. */
const CAPTURE_DEVICE = "/dev/capture_stderr";

/** The result lifts the rule while a package is installed, whose files may go anywhere. */
export function confineWrites({ FS, ERRNO_CODES }: Runtime, mountPoint: string) {
  const { mayCreate } = FS;
  let isLifted = false;
  FS.mayCreate = (folder, name) => {
    const path = FS.getPath(folder);
    const isAllowed =
      isLifted ||
      `${path}/${name}` === CAPTURE_DEVICE ||
      PYTHON_FOLDER.test(path) ||
      [mountPoint, ...SCRATCH].some((place) => isWithin(path, place));
    return mayCreate(folder, name) || (isAllowed ? 0 : ERRNO_CODES.EACCES);
  };
  return (lifted: boolean) => {
    isLifted = lifted;
  };
}
