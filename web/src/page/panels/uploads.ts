// Copies files into the opened folder. One that is refused stops none of the others.
import type { Storage } from "../../storage";
import { isWithin } from "../../workspace/calls";
import { folderOf, joinPath, nameOf } from "../shell/paths";
import { chooseAction } from "../ui/dialog";
import { label } from "../ui/dom";
import { count, listOf, messageOf } from "../ui/format";
import { hideNotice, showNotice } from "../ui/notices";
import type { Dropped } from "./dropped-files";

interface Job extends Dropped {
  overwrite: boolean;
}

const AT_ONCE = 4;

export class Uploads {
  onProgress = () => {};
  private waiting: Job[] = [];
  private failed: [Job, cause: string][] = [];
  private hidden: string[] = [];
  private added = 0;
  private running = 0;
  private preparing = 0;
  private readonly progress = label("");

  constructor(private readonly storage: Storage) {
    addEventListener("beforeunload", (event) => this.isBusy && event.preventDefault());
  }

  get isBusy(): boolean {
    return this.preparing + this.running > 0;
  }

  async add(folder: string, files: Dropped[] | Promise<Dropped[]>): Promise<void> {
    this.preparing++;
    try {
      const [all, hidden] = [await files, new Set<string>()];
      const jobs = all.flatMap((dropped) => {
        // A hidden file that was picked by itself is meant, and the storage may take it.
        const [hiddenPart] = dropped.path.match(/^.*?\/\.[^/]*/) ?? [];
        if (hiddenPart && nameOf(hiddenPart) !== ".DS_Store") hidden.add(hiddenPart);
        const job = { ...dropped, path: joinPath(folder, dropped.path), overwrite: false };
        return hiddenPart ? [] : [job];
      });
      const agreed = await this.settleClashes(jobs);
      if (agreed) this.start(agreed, [...hidden]);
    } finally {
      this.preparing--;
    }
  }

  /** Files that are still to come go where their folder has gone, or nowhere if it is trashed. */
  follow(from: string, to: string | null): void {
    const affected = new Set(this.waiting.filter(({ path }) => isWithin(path, from)));
    if (to === null) this.waiting = this.waiting.filter((job) => !affected.has(job));
    else for (const job of affected) job.path = to + job.path.slice(from.length);
  }

  /** Asks once for all the names that are taken. Null if the user backs out. */
  private async settleClashes(jobs: Job[]): Promise<Job[] | null> {
    const taken = new Set<string>();
    for (const folder of new Set(jobs.map(({ path }) => folderOf(path)))) {
      for (const { path } of await this.storage.list(folder).catch(() => [])) taken.add(path);
    }
    const clashes = jobs.filter(({ path, file }) => file && taken.has(path));
    const fresh = jobs.filter(({ path }) => !taken.has(path));
    if (clashes.length === 0) return fresh;
    const names = clashes.map(({ path }) => nameOf(path));
    const choice = await chooseAction(
      `Replace ${names.length > 1 ? count(names.length, "file") : names[0]}?`,
      `The folder already has ${listOf(names)}.`,
      fresh.length ? ["Add only the new ones", "Replace"] : ["Replace"],
    );
    if (choice !== "Replace") return choice ? fresh : null;
    return [...fresh, ...clashes.map((job) => ({ ...job, overwrite: true }))];
  }

  private start(jobs: Job[], hidden: string[] = []): void {
    this.waiting = [...this.waiting, ...jobs];
    this.hidden = [...this.hidden, ...hidden];
    const stop = () => this.waiting.splice(0);
    const notice = { title: "Adding files:", body: this.progress, actions: { Stop: stop } };
    showNotice("upload", { kind: "info", ...notice, lasting: true });
    // The count changes too often to be read out.
    this.progress.ariaLive = "off";
    for (let lane = this.running; lane < AT_ONCE; lane++) void this.work();
  }

  private async work(): Promise<void> {
    this.running++;
    for (let job = this.waiting.shift(); job; job = this.waiting.shift()) {
      this.progress.textContent = `${this.added} done, ${this.waiting.length + 1} to go.`;
      await this.send(job).catch((error) => this.failed.push([job, messageOf(error)]));
      this.onProgress();
    }
    await Promise.resolve(); // So that the lanes of an empty start end together.
    if (--this.running === 0) this.report();
  }

  private async send({ path, file, overwrite }: Job): Promise<void> {
    if (!file) return this.storage.makeFolder(path);
    // Sending a file that cannot be read would fail as if the server were away.
    const content = await file();
    await content.slice(0, 1).arrayBuffer();
    await this.storage.upload(path, content, overwrite);
    this.added++;
  }

  private report(): void {
    const { added, failed, hidden } = this;
    [this.added, this.failed, this.hidden] = [0, [], []];
    const leftOut = hidden.length > 0 && `Hidden names were left out: ${listOf(hidden)}.`;
    showNotice("upload", { kind: "info", title: `Added ${count(added, "file")}.`, body: leftOut });
    if (failed.length === 0) return;
    const key = `upload ${failed[0][0].path}`;
    const causes = failed.map(([{ path }, cause]) =>
      cause.includes(nameOf(path)) ? cause : `${path}: ${cause}`,
    );
    const retry = () => {
      hideNotice(key);
      this.start(failed.map(([job]) => job));
    };
    showNotice(key, {
      kind: "error",
      title: `${count(failed.length, "file")} could not be added.`,
      body: label("lines", causes.join("\n")),
      actions: { "Try again": retry },
    });
  }
}
