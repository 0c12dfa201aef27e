// Takes drops of the computer's files and of the file panel's own rows. A row or a step of the
// trail with `data-folder` is a target.
import { type Dropped, droppedFiles } from "./dropped-files";

export const ROWS_TYPE = "application/x-tablab-files";

interface DropHandlers {
  /** `folder` is undefined if the drop was on no target. */
  onFiles(files: Promise<Dropped[]>, folder: string | undefined): void;
  onRows(paths: string[], folder: string): void;
}

const carries = (event: DragEvent, type: string) => event.dataTransfer?.types.includes(type);

/** Files count anywhere. Left alone, the browser would leave the page to show one. */
export function acceptDrops(panel: HTMLElement, { onFiles, onRows }: DropHandlers): void {
  let marked: Element | null = null;
  const mark = (target: Element | null) => {
    marked?.classList.remove("dropping");
    marked = target;
    marked?.classList.add("dropping");
  };
  const targetOf = ({ target }: DragEvent) =>
    target instanceof Element && panel.contains(target)
      ? target.closest<HTMLElement>("[data-folder]")
      : null;

  addEventListener("dragover", (event) => {
    const target = targetOf(event);
    if (!carries(event, "Files") && !(target && carries(event, ROWS_TYPE))) return;
    event.preventDefault();
    mark(target ?? document.body);
  });
  addEventListener("dragleave", () => mark(null));
  addEventListener("drop", (event) => {
    mark(null);
    const [{ dataTransfer }, folder] = [event, targetOf(event)?.dataset.folder];
    if (!dataTransfer || event.defaultPrevented) return;
    if (carries(event, "Files")) onFiles(droppedFiles(dataTransfer), folder);
    else if (!carries(event, ROWS_TYPE) || folder === undefined) return;
    else onRows(JSON.parse(dataTransfer.getData(ROWS_TYPE)), folder);
    event.preventDefault();
  });
}
