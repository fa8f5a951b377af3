// The binary and the guardian are bundled, for start-up time. The library is not: it shares its caller's Effect.
import { execFileSync } from "node:child_process"
import { readFileSync, rmSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { build } from "esbuild"

process.chdir(fileURLToPath(new URL("../", import.meta.url)))
const { version } = JSON.parse(readFileSync("package.json", "utf8"))
const bundle = { bundle: true, platform: "node", target: "node20.19", external: ["koffi"], logLevel: "warning" }

rmSync("dist", { recursive: true, force: true })
await build({ ...bundle, entryPoints: ["src/process/guardian/main.ts"], outfile: "dist/guardian.cjs", format: "cjs" })
await build({
  ...bundle,
  entryPoints: ["src/cli/main.ts"],
  outdir: "dist/cli",
  format: "esm",
  splitting: true,
  minify: true,
  define: { PACKAGE_VERSION: JSON.stringify(version) },
  // Bundled CommonJS dependencies still `require` Node's own modules.
  banner: { js: 'import{createRequire as _require}from"node:module";const require=_require(import.meta.url);' },
})
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck"], { stdio: "inherit" })
