// Installs the dependencies unless every pinned version is already there.
import { spawnSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"

const root = new URL("../", import.meta.url)
const manifestOf = (folder) => {
  const file = new URL(`${folder}/package.json`, root)
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {}
}

const { dependencies, devDependencies } = manifestOf(".")
const pinned = Object.entries({ ...dependencies, ...devDependencies })

if (pinned.some(([name, version]) => manifestOf(`node_modules/${name}`).version !== version)) {
  // No dependency needs its install script: the native ones ship prebuilt.
  const { status } = spawnSync("npm ci --include=dev --ignore-scripts", {
    cwd: root,
    shell: true,
    stdio: "inherit",
  })
  process.exitCode = status ?? 1
}
