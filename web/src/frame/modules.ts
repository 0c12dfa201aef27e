// ES modules from the web. Each comes through the page, and an import map leads to its copy.
import { init, parse } from "es-module-lexer/minimal";
import { load, remote, scriptUrl, textOf } from "./link";

interface Module {
  source: string;
  needs: string[];
}

const DYNAMIC = 2;
const IMPORT_META = 3;
const modules = new Map<string, Promise<Module>>();
const mapped = new Set<string>();
/** The output's own import map. */
export const aliases: Record<string, string> = {};

function resolve(specifier: string, base?: string): string | undefined {
  const alias = Object.keys(aliases).find(
    (name) => name === specifier || (name.endsWith("/") && specifier.startsWith(name)),
  );
  if (alias) return remote(aliases[alias] + specifier.slice(alias.length));
  return remote(base && /^\.*\//.test(specifier) ? new URL(specifier, base) : specifier);
}

/** A copy has another address, so what is relative to the first must be made whole. */
async function rewritten(original: string, base?: string): Promise<Module> {
  await init();
  const needs: string[] = [];
  const edits: [start: number, end: number, text: string][] = [];
  const here = JSON.stringify(base);
  for (const { t: type, n: name, s: start, e: end, ss: keyword } of parse(original)[0]) {
    const url = name && resolve(name, base);
    if (type === DYNAMIC) edits.push([keyword, keyword + "import".length, `__importFrom(${here})`]);
    else if (type === IMPORT_META) edits.push([start, end, `Object({url:${here}})`]);
    else if (url) {
      edits.push([start - 1, end + 1, JSON.stringify(url)]);
      needs.push(url);
    }
  }
  let source = original;
  for (const [start, end, text] of edits.sort((a, b) => b[0] - a[0])) {
    source = source.slice(0, start) + text + source.slice(end);
  }
  return { source, needs };
}

async function provide(urls: string[]): Promise<void> {
  const found = new Map<string, Promise<Module>>();
  async function visit(url: string): Promise<void> {
    if (found.has(url)) return;
    const module = modules.get(url) ?? load(url).then((got) => rewritten(textOf(got), got.url));
    modules.set(url, module);
    found.set(url, module);
    await Promise.all((await module).needs.map(visit));
  }
  await Promise.all(urls.map(visit));
  const sources = await Promise.all(found.values());
  const imports: Record<string, string> = {};
  for (const [index, url] of [...found.keys()].entries()) {
    if (!mapped.has(url)) imports[url] = scriptUrl(sources[index].source);
    mapped.add(url);
  }
  if (Object.keys(imports).length === 0) return;
  const map = { type: "importmap", textContent: JSON.stringify({ imports }) };
  document.head.append(Object.assign(document.createElement("script"), map));
}

/** The source of a module that can run here, once all that it imports is at hand. */
export async function runnable(original: string): Promise<string> {
  const { source, needs } = await rewritten(original);
  await provide(needs);
  return source;
}

export const importFrom = (base?: string) => async (specifier: unknown) => {
  const url = resolve(String(specifier), base);
  if (url) await provide([url]);
  return import(url ?? String(specifier));
};

Object.assign(globalThis, { __importFrom: importFrom });
