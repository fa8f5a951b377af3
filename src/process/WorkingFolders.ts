// Which processes work inside a folder, from one pass over `/proc`.
import { readdir, readFile, readlink, stat } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Files from "../core/Files.js"

export interface Resident {
  readonly pid: number
  readonly cwd: string
  readonly name: string
  readonly argv: ReadonlyArray<string>
  readonly environ: ReadonlyArray<string>
}

/** A process that will not tell us where it works. */
export interface Hidden {
  readonly pid: number
  readonly uid: number
}

export interface Found {
  readonly residents: ReadonlyArray<Resident>
  readonly hidden: ReadonlyArray<Hidden>
}

const inspect = async (pid: number, root: string): Promise<Resident | undefined> => {
  const cwd = (await readlink(`/proc/${pid}/cwd`)).replace(/ \(deleted\)$/, "")
  if (!Files.isInside(root, cwd)) return undefined
  const read = (name: string) => readFile(`/proc/${pid}/${name}`, "utf8")
  const [name, environ] = await Promise.all([read("comm"), read("environ")])
  // Read last: it is empty once the process has begun to exit, and so may the environment have been.
  const cmdline = await read("cmdline")
  if (cmdline === "") return undefined
  return { pid, cwd, name: name.trim(), argv: cmdline.split("\0"), environ: environ.split("\0") }
}

/** Rethrows, unless the cause is that the process has gone. */
const unlessGone = (cause: unknown): undefined => {
  if (!/ENOENT|ESRCH/.test(Files.describe(cause))) throw cause
}

const scan = async (root: string): Promise<Found> => {
  const residents: Array<Resident> = []
  const hidden: Array<Hidden> = []
  const visit = async (pid: number) => {
    try {
      const resident = await inspect(pid, root)
      if (resident !== undefined) residents.push(resident)
    } catch (cause) {
      if (!/EACCES|EPERM/.test(Files.describe(cause))) throw cause
      hidden.push({ pid, uid: (await stat(`/proc/${pid}`)).uid })
    }
  }
  // An empty mount point must not pass for a machine with no processes.
  await readlink("/proc/self/cwd")
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name))
  await Promise.all(pids.map((pid) => visit(Number(pid)).catch(unlessGone)))
  return { residents: residents.sort((a, b) => a.pid - b.pid), hidden }
}

/** `root` has no symbolic link in it. Fails with the cause where there is no `/proc` to read. */
export const within = (root: string): Effect.Effect<Found, string> =>
  Effect.timeoutFail(Effect.tryPromise({ try: () => scan(root), catch: Files.describe }), {
    duration: "10 seconds",
    onTimeout: () => "no answer in 10s",
  })
