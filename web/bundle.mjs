// Usage: node bundle.mjs MODULES OUT.c
// Bundles the UI, and writes it as the C table that lib/web/assets.h declares.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const [modules, out] = process.argv.slice(2).map((path) => resolve(path));
const web = dirname(fileURLToPath(import.meta.url));
const { buildSync } = createRequire(join(modules, "/"))("esbuild");

const MEDIA_TYPES = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
};

function bundle(entryPoints, loader) {
  const { outputFiles } = buildSync({
    absWorkingDir: web,
    nodePaths: [modules],
    entryPoints,
    loader,
    outdir: "/",
    bundle: true,
    minify: true,
    write: false,
    target: "es2022",
  });
  return outputFiles.map(({ path, contents }) => [basename(path), contents]);
}

const files = [
  ...readdirSync(join(web, "static")).map((name) => [
    name,
    readFileSync(join(web, "static", name)),
  ]),
  ...bundle({ app: "src/app.tsx", offline: "src/offline.tsx" }),
  // The element puts its styles in its shadow root.
  ...bundle({ "kiln-flamegraph": "src/element.ts" }, { ".css": "text" }),
];

const rows = files.map(([name, bytes]) => {
  const text = [...bytes].map((byte) => `\\${byte.toString(8)}`).join("");
  return `{"${name}", "${MEDIA_TYPES[extname(name)]}", "${text}", ${bytes.length}},\n`;
});
writeFileSync(
  out,
  `#include "lib/web/assets.h"\nconst WebAsset WEB_ASSETS[] = {\n${rows.join("")}{0}};\n`,
);
