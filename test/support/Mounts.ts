// Runs the binary with a login bind-mounted, as a container has it, or on a full disk, in a mount
// namespace of its own.
import { execFile, spawnSync } from "node:child_process"
import { binary } from "./World.js"

const flags = [["--mount"], ["--mount", "--map-root-user"]].find(
  (words) => spawnSync("unshare", [...words, "mount", "--bind", binary, binary]).status === 0,
)

export const canMount = flags !== undefined

/** Each is a script that mounts something at the file "$1". */
const mounts = {
  rw: 'mount --bind "$1" "$1"',
  ro: 'mount --bind -o ro "$1" "$1"',
  // The disk is gone with the namespace, so the file is copied from it to the one beneath.
  full: `exec 3<"$1" 4<>"$1"; mount -t tmpfs -o size=64k full "\${1%/*}"; cat <&3 >"$1"
    cat /dev/zero >"$1.filler" 2>/dev/null || true; file=$1; trap 'truncate -s 0 /dev/fd/4; cat "$file" >&4' EXIT`,
}

/** The result of `lanekeeper run`, with its exit code. `mode` is `rw`, `ro` or `full`. */
export const runWithMount = (world, file, mode) =>
  new Promise((resolve) => {
    const script = `set -e; ${mounts[mode]}; shift; env -i "$@"`
    const variables = Object.entries(world.env).map(([name, value]) => `${name}=${value}`)
    const command = [...variables, process.execPath, binary, "run", "hi", "--json"]
    execFile("unshare", [...flags, "sh", "-c", script, "sh", file, ...command], (error, stdout) =>
      resolve({ ...JSON.parse(stdout), code: error?.code ?? 0 }),
    )
  })
