// Which processes work inside a folder: from one pass over `/proc`, or from `lsof` on a system with none.
import { readdir, readFile, readlink, stat } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Files from "../core/Files.js"
import type { Host } from "../core/Host.js"
import * as EventLoop from "./EventLoop.js"
import * as Subprocess from "./Subprocess.js"

export interface Resident {
  readonly pid: number
  readonly cwd: string
  readonly name: string
  /** These two are empty where there is no `/proc`. */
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

const timeout = "10 seconds"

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

const listed = /^p(\d+)\nR(\d+)\nc(.*)\n(?:f.*\n)?n(.*)$/gm

const askLsof = Effect.fnUntraced(function* (root: string, { env }: Host["Type"]) {
  // It escapes these, in ways that differ by system and locale.
  if (/[^ -~]|\\/.test(root)) return yield* Effect.fail(`lsof cannot spell ${root}`)
  const { stdout } = yield* Effect.mapError(
    Subprocess.run({
      file: "lsof",
      args: ["-w", "-n", "-R", "-d", "cwd", "-F", "pRcn"],
      cwd: "/",
      env,
      timeout,
    }),
    ({ how }) => `lsof ${how}`,
  )
  const rows = Array.from(stdout.matchAll(listed), ([, pid, parent, name = "", cwd = ""]) => ({
    parent: Number(parent),
    resident: { pid: Number(pid), name, cwd, argv: [], environ: [] },
  }))
  // With no environment to tell it by, our own git is left out here: our child, and that one's.
  const gitsBelow = (pids: ReadonlyArray<number>) =>
    rows.flatMap(({ parent, resident }) =>
      resident.name === "git" && pids.includes(parent) ? [resident.pid] : [],
    )
  const ours = gitsBelow([process.pid, ...gitsBelow([process.pid])])
  const all = rows.map(({ resident }) => resident).filter(({ pid }) => !ours.includes(pid))
  // It may exit 1 for any process that is closed to it, so the proof that it worked is that it lists this one.
  if (!all.some(({ pid }) => pid === process.pid))
    return yield* Effect.fail("lsof lists no processes")
  return { residents: all.filter(({ cwd }) => Files.isInside(root, cwd)), hidden: [] }
})

/** `root` has no symbolic link in it. Fails with the cause where the processes cannot be listed. */
export const within = (root: string, host: Host["Type"]): Effect.Effect<Found, string> =>
  host.platform === "linux"
    ? Effect.raceFirst(
        Effect.tryPromise({ try: () => scan(root), catch: Files.describe }),
        Effect.zipRight(EventLoop.sleep(timeout), Effect.fail(`no answer in ${timeout}`)),
      )
    : askLsof(root, host)
