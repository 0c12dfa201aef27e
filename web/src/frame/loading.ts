// Brings an output's scripts and style sheets through the page, since the frame can load nothing.
import { load, remote, scriptUrl, textOf } from "./link";
import { aliases, runnable } from "./modules";

/** An address that fails, so that the script's own handler for errors runs. */
const MISSING = "blob:missing";
const scriptOrigins = new Set<string>();

async function localScript(url: string, isModule: boolean): Promise<string> {
  scriptOrigins.add(new URL(url).origin);
  try {
    return scriptUrl(
      isModule ? await runnable(`import ${JSON.stringify(url)}`) : (await load(url)).bytes,
    );
  } catch {
    return MISSING;
  }
}

export async function styleSheet(url: string): Promise<HTMLStyleElement> {
  const textContent = await load(url).then(textOf, () => "");
  return Object.assign(document.createElement("style"), { textContent });
}

/** The markup, with copies in place of what it names on the web. */
export async function selfContained(html: string): Promise<string> {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const map of page.querySelectorAll("script[type=importmap]")) {
    const { imports = {} } = JSON.parse(map.textContent);
    Object.assign(aliases, imports);
    const local = Object.entries(imports).filter(([, address]) => !remote(address));
    map.textContent = JSON.stringify({ imports: Object.fromEntries(local) });
  }
  const scripts = [...page.scripts].map(async (script) => {
    const [url, isModule] = [remote(script.getAttribute("src")), script.type === "module"];
    script.removeAttribute("integrity");
    if (url) script.src = await localScript(url, isModule);
    else if (isModule) script.text = await runnable(script.text).catch(() => script.text);
  });
  const styles = [...page.querySelectorAll("link[rel=stylesheet]")].map(async (link) => {
    const url = remote(link.getAttribute("href"));
    if (url) link.replaceWith(await styleSheet(url));
  });
  await Promise.all([...scripts, ...styles]);
  return `<!doctype html>${page.documentElement.outerHTML}`;
}

/** Catches the scripts that scripts add. They start in the order asked for. */
export function interceptLoads(): void {
  const { setAttribute } = Element.prototype;
  let earlier: Promise<unknown> = Promise.resolve();
  function setSource(this: HTMLScriptElement, address: string): void {
    const url = remote(address);
    const copy = url && localScript(url, this.type === "module");
    if (copy) earlier = earlier.then(async () => setAttribute.call(this, "src", await copy));
    else setAttribute.call(this, "src", address);
  }
  Object.defineProperty(HTMLScriptElement.prototype, "src", { set: setSource });
  HTMLScriptElement.prototype.setAttribute = function (name, value) {
    if (name.toLowerCase() === "src") setSource.call(this, value);
    else setAttribute.call(this, name, value);
  };

  // A chart's data often lies beside its library, as Vega's sample data does.
  const { fetch } = globalThis;
  globalThis.fetch = async (input, options) => {
    const url = input instanceof Request ? undefined : remote(input);
    const isGet = (options?.method ?? "GET").toUpperCase() === "GET";
    if (!url || !isGet || !scriptOrigins.has(new URL(url).origin)) return fetch(input, options);
    return new Response((await load(url, true)).bytes);
  };
}
