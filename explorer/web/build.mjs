// Uses esbuild's JavaScript API, which works when packages are installed with --ignore-scripts.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const outdir = "../hosts/dist";
const shared = {
  bundle: true,
  minify: true,
  target: "es2022",
  loader: { ".css": "text" },
  // Outside a server, Panel dedents the bundle, which would corrupt WebAssembly held in a template literal.
  supported: { "template-literal": false },
};

const python = process.env.PYTHON ?? "python";
writeFileSync(
  "src/protocol.ts",
  execFileSync(python, ["-m", "explorer.protocol.typescript"], { cwd: "../.." }),
);

const worker = await build({
  ...shared,
  entryPoints: ["src/features/graph/layout.worker.ts"],
  format: "iife",
  write: false,
  logOverride: { "empty-import-meta": "silent" },
});

mkdirSync(outdir, { recursive: true });
await build({
  ...shared,
  entryPoints: { viewer: "src/index.ts", loader: "src/hosts/loader.ts", report: "src/hosts/report.ts" },
  format: "esm",
  outdir,
  define: {
    LAYOUT_WORKER: JSON.stringify(worker.outputFiles[0].text),
    BUILD: JSON.stringify(`${Date.now()}`),
  },
});
writeFileSync(`${outdir}/viewer.js.gz`, gzipSync(readFileSync(`${outdir}/viewer.js`), { level: 9 }));
