// Finds the processes whose working folder is inside a given folder. It makes one pass over
// `/proc`, or asks `lsof` on a system that has no `/proc`.
import { readdir, readFile, readlink, stat } from "node:fs/promises"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Files from "../core/Files.js"
import type { Environment, Host } from "../core/Host.js"
import * as EventLoop from "./EventLoop.js"
import * as Subprocess from "./Subprocess.js"

/** A process that works inside the folder. */
export interface Process {
  readonly pid: number
  readonly cwd: string
  readonly name: string
  /** This and `environ` are empty where there is no `/proc`. */
  readonly argv: ReadonlyArray<string>
  readonly environ: ReadonlyArray<string>
}

/** A process whose working folder we are not allowed to read. */
export interface Hidden {
  readonly pid: number
  readonly uid: number
}

export interface Found {
  readonly processes: ReadonlyArray<Process>
  readonly hidden: ReadonlyArray<Hidden>
}

/** The processes cannot be listed. `message` says why, as a clause for a longer sentence. */
export class ListingFailed extends Data.TaggedError("ListingFailed")<{
  readonly message: string
  readonly cause?: unknown
}> {}

const timeout = "10 seconds"

const readResident = async (pid: number, root: string): Promise<Process | undefined> => {
  const link = await readlink(`/proc/${pid}/cwd`)
  const cwd = link.replace(/ \(deleted\)$/, "")
  if (!Files.isInside(root, cwd)) return undefined

  const read = (name: string) => readFile(`/proc/${pid}/${name}`, "utf8")
  const [name, environ] = await Promise.all([read("comm"), read("environ")])
  // The command line is empty once the process has begun to exit. We read it last, because it then
  // also shows that the environment may have been read too late.
  const cmdline = await read("cmdline")
  if (cmdline === "") return undefined
  return { pid, cwd, name: name.trim(), argv: cmdline.split("\0"), environ: environ.split("\0") }
}

const isDenied = (cause: unknown) => /EACCES|EPERM/.test(Files.describeError(cause))

const rethrowUnlessExited = (cause: unknown): void => {
  if (!/ENOENT|ESRCH/.test(Files.describeError(cause))) throw cause
}

const scanProc = async (root: string): Promise<Found> => {
  const processes: Array<Process> = []
  const hidden: Array<Hidden> = []
  const visit = async (pid: number) => {
    try {
      const resident = await readResident(pid, root)
      if (resident !== undefined) processes.push(resident)
    } catch (cause) {
      if (!isDenied(cause)) throw cause
      const { uid } = await stat(`/proc/${pid}`)
      hidden.push({ pid, uid })
    }
  }

  // This throws if `/proc` is an empty mount point, which must not pass for an idle machine.
  await readlink("/proc/self/cwd")
  const names = await readdir("/proc")
  const pids = names.filter((name) => /^\d+$/.test(name)).map(Number)
  await Promise.all(pids.map((pid) => visit(pid).catch(rethrowUnlessExited)))
  return { processes: processes.sort((a, b) => a.pid - b.pid), hidden }
}

const fromProc = (root: string): Effect.Effect<Found, ListingFailed> => {
  const scan = Effect.tryPromise({
    try: () => scanProc(root),
    catch: (cause) => new ListingFailed({ message: Files.describeError(cause), cause }),
  })
  const giveUp = Effect.failSync(() => new ListingFailed({ message: `no answer in ${timeout}` }))
  return Effect.raceFirst(scan, Effect.zipRight(EventLoop.sleep(timeout), giveUp))
}

interface LsofRow {
  readonly parent: number
  readonly resident: Process
}

/** The fields of one process: its pid, its parent, its command and its working folder. */
const lsofRecord = /^p(\d+)\nR(\d+)\nc(.*)\n(?:f.*\n)?n(.*)$/gm

const parseLsof = (stdout: string): ReadonlyArray<LsofRow> =>
  Array.from(stdout.matchAll(lsofRecord), ([, pid, parent, name = "", cwd = ""]) => ({
    parent: Number(parent),
    resident: { pid: Number(pid), name, cwd, argv: [], environ: [] },
  }))

/**
 * Leaves out a git that is our child, and a git that is that one's child. Callers recognise our own
 * git by its environment, which `lsof` does not show.
 */
const withoutOurGit = (rows: ReadonlyArray<LsofRow>): ReadonlyArray<Process> => {
  const gitsStartedBy = (parents: ReadonlyArray<number>) =>
    rows
      .filter(({ parent, resident }) => resident.name === "git" && parents.includes(parent))
      .map(({ resident }) => resident.pid)
  const children = gitsStartedBy([process.pid])
  const ours = gitsStartedBy([process.pid, ...children])
  return rows.map(({ resident }) => resident).filter(({ pid }) => !ours.includes(pid))
}

const fromLsof = Effect.fnUntraced(function* (
  root: string,
  env: Environment,
): Effect.fn.Return<Found, ListingFailed> {
  // lsof escapes a backslash and all but printable ASCII, in ways that differ by system and locale.
  if (/[^ -~]|\\/.test(root)) {
    return yield* new ListingFailed({ message: `lsof cannot spell ${root}` })
  }

  const args = ["-w", "-n", "-R", "-d", "cwd", "-F", "pRcn"]
  const { stdout } = yield* Subprocess.run({ file: "lsof", args, cwd: "/", env, timeout }).pipe(
    Effect.mapError(({ how }) => new ListingFailed({ message: `lsof ${how}` })),
  )
  const processes = withoutOurGit(parseLsof(stdout))
  // lsof may exit 1 for any process that it cannot read, so its exit code says nothing. We know
  // that it worked if it lists this process.
  if (!processes.some(({ pid }) => pid === process.pid)) {
    return yield* new ListingFailed({ message: "lsof lists no processes" })
  }
  return { processes: processes.filter(({ cwd }) => Files.isInside(root, cwd)), hidden: [] }
})

/** The processes that work in `root` or below it. `root` must have no symbolic link in it. */
export const within = (root: string, host: Host["Type"]): Effect.Effect<Found, ListingFailed> =>
  host.platform === "linux" ? fromProc(root) : fromLsof(root, host.env)
