// The binary, the gate and the guardian are bundled, for start-up time. The library is not: it
// shares its caller's Effect.
import { execFileSync, spawnSync } from "node:child_process"
import { createHash } from "node:crypto"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "esbuild"

process.chdir(fileURLToPath(new URL("../", import.meta.url)))
const { version, dependencies } = JSON.parse(readFileSync("package.json", "utf8"))

const bundle = (entry, outfile, options) =>
  build({
    entryPoints: [`src/${entry}.ts`],
    outfile: `dist/${outfile}`,
    bundle: true,
    platform: "node",
    format: "cjs",
    target: "node20.19",
    // Effect is bundled, and so are two small modules whose default export `require` would not reach.
    // Every other dependency serves one feature, and is loaded when that is used.
    external: Object.keys(dependencies).filter(
      (name) => !/^(@?effect\b|github-slugger|strip-json-comments)/.test(name),
    ),
    supported: { "dynamic-import": false },
    logLevel: "warning",
    ...options,
  })

/** The gate reads each lane's facts but never loads a lane, which would bring Effect with it. */
const withoutLazyImports = {
  name: "without-lazy-imports",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\./ }, ({ kind }) =>
      kind === "dynamic-import" ? { external: true } : undefined,
    ),
}

/** Runs the commands whose start-up counts most, so that the code cache holds what they call. */
const trainCache = () => {
  const home = mkdtempSync(join(tmpdir(), "lk-build-"))
  writeFileSync(join(home, "agy"), "#!/bin/sh\necho 1.5.6\n", { mode: 0o700 })
  writeFileSync(join(home, "token"), '{"token":{"refresh_token":"made-up"}}')
  writeFileSync(join(home, "config.json"), '{"lanes":{"agy":{"token_file":"token"}}}')
  const env = { HOME: home, TMPDIR: home, PATH: home, LANEKEEPER_TRAIN_CACHE: "1" }
  for (const line of ["preflight --json", "preflight --config config.json", "exec -- agy"]) {
    spawnSync(process.execPath, [resolve("bin/lanekeeper.js"), ...line.split(" ")], {
      cwd: home,
      env,
    })
  }
  rmSync(home, { recursive: true })
}

rmSync("dist", { recursive: true, force: true })
await bundle("process/guardian/main", "guardian.cjs")
await bundle("gate/main", "gate.cjs", { plugins: [withoutLazyImports] })
await bundle("cli/main", "cli.cjs", {
  minify: true,
  define: { PACKAGE_VERSION: JSON.stringify(version), "import.meta.url": "__filename" },
  banner: { js: '(function(require,__filename){"use strict";' },
  footer: { js: "})" },
})
// esbuild leaves patterns unescaped, and one wide character doubles the time that it takes to read
// the bundle.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`
const cli = readFileSync("dist/cli.cjs", "utf8").replace(/[\u0080-\uffff]/g, escaped)
writeFileSync("dist/cli.cjs", cli)
const hash = createHash("sha256").update(cli).digest("hex").slice(0, 12)
await bundle("cli/launch", "launch.cjs", { define: { BUNDLE_HASH: JSON.stringify(hash) } })
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck"], {
  stdio: "inherit",
})
// Inlined, because the exporter's package would make every user install the OpenTelemetry SDK,
// which it never loads.
await bundle("telemetry/Otlp", "lib/telemetry/Otlp.js", {
  format: "esm",
  external: ["effect", "@effect/platform"],
  supported: {},
})
// They are in the binary alone, and import what only development installs.
for (const door of ["cli", "mcp"]) rmSync(`dist/lib/${door}`, { recursive: true, force: true })
await import("./schema.js")
trainCache()
