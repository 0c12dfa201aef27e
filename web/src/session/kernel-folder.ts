// Keeps a kernel working in its notebook's folder, wherever that goes.
import { isWithin, nameOf, parentOf } from "../workspace/calls";
import type { Host, HostMethod } from "./host-calls";
import type { Session } from "./session";

/** `isWhole` if the folder `from` itself has become `to`, and not just lost the notebook to it. */
interface Move {
  from: string;
  to: string;
  isWhole: boolean;
}

export class KernelFolder {
  /** For the session, in place of the storage's own. */
  readonly host: Host;
  /** Looks for the notebook, and calls `moveTo` if it is elsewhere. */
  findNotebook = async (): Promise<unknown> => undefined;
  /** A running cell still names its files as it did before these. */
  private readonly unheard = new Set<Move>();
  private moving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly inner: Host,
    private directory: string,
  ) {
    const calls = Object.entries(inner).filter(([name]) => name.startsWith("files."));
    this.host = {
      ...inner,
      ...Object.fromEntries(calls.map(([name, call]) => [name, this.following(name, call)])),
      "files.directory": async () => {
        await this.lookForFolder();
        if (await this.exists(this.directory)) return { value: this.directory };
        throw new Error(`The notebook's folder, ${this.directory}, is missing.`);
      },
    };
  }

  moveTo(directory: string, session: Session): void {
    this.moving = this.moving.then(async () => {
      if (directory === this.directory) return;
      const move = await this.moveBetween(this.directory, directory);
      this.directory = directory;
      this.unheard.add(move);
      const heard = () => this.unheard.delete(move);
      session.followFolder(move).then(heard, heard);
    });
  }

  private following(name: string, call: HostMethod): HostMethod {
    const mayFindNothing = name === "files.stat" || name === "files.read";
    return async (args, data, signal) => {
      await this.moving;
      const { directory } = this;
      const outcome = call(this.translated(args), data, signal);
      const isSuspect = await outcome.then(
        ({ value }) => mayFindNothing && !value,
        (error) => error.name === "ENOENT",
      );
      if (!isSuspect || !directory) return outcome;
      await this.lookForFolder();
      return directory === this.directory ? outcome : call(this.translated(args), data, signal);
    };
  }

  private translated(args: Record<string, unknown>): Record<string, unknown> {
    const translate = (path: unknown) =>
      [...this.unheard].reduce(
        (name, { from, to, isWhole }) =>
          isWhole && typeof name === "string" && isWithin(name, from)
            ? to + name.slice(from.length)
            : name,
        path,
      );
    return { ...args, path: translate(args.path), to: translate(args.to) };
  }

  private async lookForFolder(): Promise<void> {
    if (!(await this.exists(this.directory))) await this.findNotebook();
    await this.moving;
  }

  /** What moved is the highest folder that is missing and has its like at the new place. */
  private async moveBetween(from: string, to: string): Promise<Move> {
    const isWhole = to !== "" && !(await this.exists(from));
    if (isWhole && nameOf(from) === nameOf(to)) {
      const above = await this.moveBetween(parentOf(from), parentOf(to));
      if (above.isWhole) return above;
    }
    return { from, to, isWhole };
  }

  private async exists(path: string): Promise<boolean> {
    if (!path) return true;
    const { signal } = new AbortController();
    const reply = await this.inner["files.stat"]({ path }, undefined, signal).catch(() => null);
    return reply?.value !== null;
  }
}
