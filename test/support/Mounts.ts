// Runs the binary with a file bind-mounted over itself, as a container has a login, in a mount namespace of its own.
import { execFile, spawnSync } from "node:child_process"
import { binary } from "./World.js"

const flags = [["--mount"], ["--mount", "--map-root-user"]].find(
  (words) => spawnSync("unshare", [...words, "mount", "--bind", binary, binary]).status === 0,
)

export const canMount = flags !== undefined

/** The result of `lanekeeper run`, with its exit code. `mode` is `rw` or `ro`. */
export const runWithMount = (world, file, mode) =>
  new Promise((resolve) => {
    const script = 'mount --bind -o "$1" "$2" "$2" && shift 2 && exec env -i "$@"'
    const variables = Object.entries(world.env).map(([name, value]) => `${name}=${value}`)
    const command = [...variables, process.execPath, binary, "run", "hi", "--json"]
    execFile("unshare", [...flags, "sh", "-c", script, "sh", mode, file, ...command], (error, stdout) =>
      resolve({ ...JSON.parse(stdout), code: error?.code ?? 0 }),
    )
  })
