// Bundles the page, the headless runner and the two workers into the Python package.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import loadWabt from "wabt";

const outdir = join(import.meta.dirname, "../python/tablab/_assets/web");
const common = {
  absWorkingDir: import.meta.dirname,
  outdir,
  bundle: true,
  minify: true,
  metafile: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
};

// Every browser with WebGPU reads WOFF2, so KaTeX's two older font formats stay out.
const onlyWoff2 = {
  name: "only-woff2",
  setup: (bundler) => bundler.onResolve({ filter: /\.(ttf|woff)$/ }, () => ({ external: true })),
};

const FUSED = /f32x4\.relaxed_madd (\([^()]*\)) (\([^()]*\))/g;
const DOUBLED = [
  ["f32x4", "f64x2"],
  ["f32", "f64"],
  ["load32", "load64"],
  ["$bytes i32 (i32.const 4)", "$bytes i32 (i32.const 8)"],
];
const assembleWat = {
  name: "assemble-wat",
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.wat$/ }, async ({ path, suffix }) => {
      let text = readFileSync(path, "utf8");
      const isPortable = suffix.includes("portable");
      if (isPortable) text = text.replace(FUSED, "f32x4.add (f32x4.mul $1 $2)");
      if (suffix.includes("double")) for (const pair of DOUBLED) text = text.replaceAll(...pair);
      const features = { simd: true, exceptions: true, relaxed_simd: !isPortable };
      const module = (await loadWabt()).parseWat(path, text, features);
      module.validate(features);
      return { contents: module.toBinary({}).buffer, loader: "binary" };
    }),
};

// packaging/build_assets.py records here what it last built, which is about to be untrue.
rmSync(join(outdir, ".stamp"), { force: true });

const results = await Promise.all([
  build({
    ...common,
    entryPoints: {
      runner: "src/runner/main.ts",
      "kernel-worker": "src/kernel/worker.ts",
      "gpu-worker": "src/gpu/worker.ts",
      index: "src/page/index.html",
      headless: "src/runner/headless.html",
      "site-loader": "src/storage/site/loader.html",
      "service-worker": "src/storage/site/service-worker.ts",
    },
    loader: { ".html": "copy" },
    plugins: [assembleWat],
  }),
  // What the page loads with import() becomes a file of its own. Its CSS joins page.css.
  build({
    ...common,
    entryPoints: { page: "src/page/main.ts", widgets: "src/widgets/widgets.css" },
    splitting: true,
    chunkNames: "page-[name]-[hash]",
    loader: { ".woff2": "file" },
    plugins: [onlyWoff2],
  }),
  build({ ...common, entryPoints: ["src/frame/main.ts"], format: "iife", write: false }),
]);

// The frame's policy lets it load nothing, so its script stands in it.
const frameScript = results[2].outputFiles[0].text.replaceAll("<!--", "\\x3c!--");
writeFileSync(
  join(outdir, "frame.html"),
  `<!doctype html>\n<title>Output</title>\n<script>${frameScript}</script>\n`,
);

const built = results.flatMap((result) => Object.keys(result.metafile.outputs));
const current = new Set(built.map((path) => basename(path)));
for (const name of readdirSync(outdir)) {
  if (name.startsWith("page-") && !current.has(name)) rmSync(join(outdir, name));
}

// packaging/notices.py gathers the licence of each package that went into a bundle.
const inputs = results.flatMap((result) => Object.keys(result.metafile.inputs));
const packages = inputs.flatMap((path) => path.match(/^(?!\(disabled).*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
writeFileSync(join(outdir, "packages.json"), JSON.stringify([...new Set(packages)].sort()));
