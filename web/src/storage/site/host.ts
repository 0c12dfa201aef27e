// Answers the kernel's calls on a static site, from what was published with it.
import type { Host, HostMethod, HostReply } from "../../session/host-calls";
import { FileError, isFolder, nameOf, type WorkspaceCall } from "../../workspace/calls";
import { StorageError } from "../types";
import { infoOf, type SiteFolder } from "./folder";
import { loadContent, type Manifest } from "./manifest";

const bytesOf = async (blob: Blob) => new Uint8Array(await blob.arrayBuffer());
const asJson = (value: unknown) => ({ data: new TextEncoder().encode(JSON.stringify(value)) });
const zeros = (count: number) => new Uint8Array(Math.max(count, 0));

function notPublished(name: unknown): never {
  throw new StorageError(
    "missing",
    `${name} is not part of this site: its author can add it with tablab export site --package`,
  );
}

async function noNetwork(): Promise<never> {
  throw new StorageError(
    "network",
    "a static site downloads nothing: its author can put the file in the exported folder",
  );
}

function own<T>(record: Record<string, T>, name: unknown): T {
  return Object.hasOwn(record, String(name)) ? record[String(name)] : notPublished(name);
}

export function siteHost(folder: SiteFolder, manifest: Manifest, directory: string): Host {
  function about(path: unknown): HostReply {
    const item = folder.find(String(path));
    return { value: item ? infoOf(item) : null };
  }

  const calls: Record<WorkspaceCall, HostMethod> = {
    "files.stat": async ({ path }) => about(path),
    "files.list": async ({ path }) =>
      asJson(folder.children(String(path)).map(([inner, item]) => [nameOf(inner), infoOf(item)])),
    async "files.read"({ path, position, length }) {
      if (!folder.find(String(path))?.content) return about(path);
      const whole = await folder.read(String(path));
      const part = whole.slice(Number(position), Number(position) + Number(length));
      return { ...about(path), data: await bytesOf(part) };
    },
    async "files.write"({ path, position }, data = zeros(0)) {
      const old = await folder.read(String(path));
      const start = Number(position ?? old.size);
      const parts = [old.slice(0, start), zeros(start - old.size), data];
      folder.write(String(path), new Blob([...parts, old.slice(start + data.length)]));
      return about(path);
    },
    async "files.create"({ path, mode }) {
      if (folder.find(String(path))) throw new FileError("EEXIST");
      folder.write(String(path), isFolder(Number(mode)) ? null : new Blob());
      return about(path);
    },
    async "files.change"({ path, size, modified }) {
      if (typeof size === "number") {
        const old = await folder.read(String(path));
        folder.write(String(path), new Blob([old.slice(0, size), zeros(size - old.size)]));
      }
      if (typeof modified === "number") {
        folder.put(String(path), { ...folder.require(String(path)), modified });
      }
      return about(path);
    },
    async "files.rename"({ path, to }) {
      folder.rename(String(path), String(to));
      return {};
    },
    async "files.remove"({ path, isFolder }) {
      if (isFolder && folder.children(String(path)).length) throw new FileError("ENOTEMPTY");
      folder.take(String(path));
      return {};
    },
    "files.sync": () => folder.keep().then(() => ({})),

    "network.open": noNetwork,
    "network.read": noNetwork,
    "network.close": noNetwork,

    "packages.catalog": async () => asJson(manifest.catalog),
    async "packages.get"({ name }) {
      const { about, sha256 } = own(manifest.packages, name);
      return { value: about, data: await bytesOf(await loadContent(sha256)) };
    },
    "packages.index": async ({ name }) => asJson(own(manifest.index, name)),
    async "packages.download"({ url }) {
      const wheels = Object.values(manifest.index).flat();
      const wheel = wheels.find((listed) => listed.url === url) ?? notPublished(url);
      return { data: await bytesOf(await loadContent(wheel.hashes.sha256)) };
    },
  };
  return { ...calls, "files.directory": async () => ({ value: directory }) };
}
