// Stands in for the tablab server's headers on a host that sends none. It caches nothing, since
// cell code could write to the cache.

/** `tablab export site` puts it before this script. "{base}" in a policy means the site's URL. */
declare const SITE: {
  headers: Record<string, string>;
  frameHeaders: Record<string, string>;
  policies: Record<"page" | "frame" | "script", string>;
  /** These are not files on the host, which would serve them with no policy. */
  page: string;
  frame: string;
};

interface FetchEvent extends Event {
  request: Request;
  respondWith(response: Promise<Response>): void;
}

const worker = self as unknown as { registration: ServiceWorkerRegistration; skipWaiting(): void };
const base = worker.registration.scope;
const TYPES: Record<string, string> = {
  css: "text/css",
  js: "text/javascript",
  mjs: "text/javascript",
  wasm: "application/wasm",
};

function respond(
  body: BodyInit | null,
  type: string,
  policy: keyof typeof SITE.policies,
  status = 200,
): Response {
  const csp = SITE.policies[policy].replaceAll("{base}", base);
  const headers = { ...SITE.headers, "Content-Type": type, "Content-Security-Policy": csp };
  if (policy === "frame") Object.assign(headers, SITE.frameHeaders);
  return new Response(body, { status, headers });
}

async function answer(path: string, request: Request): Promise<Response> {
  const html = "text/html; charset=utf-8";
  if (path === "" || path === "index.html") return respond(SITE.page, html, "page");
  if (path === "assets/web/frame.html") return respond(SITE.frame, html, "frame");
  // Only the name goes to the host: a cell could put data in a query or a body.
  const response = await fetch(base + path, { cache: "no-cache", signal: request.signal });
  const type = TYPES[path.slice(path.lastIndexOf(".") + 1)] ?? "application/octet-stream";
  return respond(response.body, type, "script", response.status);
}

addEventListener("install", () => worker.skipWaiting());
addEventListener("fetch", (event) => {
  const { request } = event as FetchEvent;
  const url = request.url.replace(/[?#].*/, "");
  const path = url.slice(base.length);
  // Other pages may live below the same address, and are none of ours.
  const isOurs = /^(|index\.html|tablab-site\.json|(assets|content)\/.*)$/.test(path);
  if (url.startsWith(base) && isOurs) (event as FetchEvent).respondWith(answer(path, request));
});

export {};
