// Uses esbuild's JavaScript API, which works when packages are installed with --ignore-scripts.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const outdir = "../hosts/dist";
const shared = { bundle: true, minify: true, target: "es2022", loader: { ".css": "text" } };

const worker = await build({
  ...shared,
  entryPoints: ["src/graph/layout.worker.ts"],
  format: "iife",
  write: false,
  logOverride: { "empty-import-meta": "silent" },
});

mkdirSync(outdir, { recursive: true });
await build({
  ...shared,
  entryPoints: { viewer: "src/index.tsx", loader: "src/hosts/loader.ts", report: "src/hosts/report.ts" },
  format: "esm",
  outdir,
  define: {
    LAYOUT_WORKER: JSON.stringify(worker.outputFiles[0].text),
    BUILD: JSON.stringify(`${Date.now()}`),
  },
});
writeFileSync(`${outdir}/viewer.js.gz`, gzipSync(readFileSync(`${outdir}/viewer.js`), { level: 9 }));
