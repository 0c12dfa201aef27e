// Bundles the page, the headless runner and the two workers into the Python package.
import { build } from "esbuild";

await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: {
    page: "src/page/main.ts",
    runner: "src/runner/main.ts",
    "kernel-worker": "src/kernel/worker.ts",
    "gpu-worker": "src/gpu/worker.ts",
    index: "src/page/index.html",
    headless: "src/runner/headless.html",
  },
  outdir: "../python/tablab/_assets/web",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  loader: { ".html": "copy" },
  logLevel: "warning",
});
