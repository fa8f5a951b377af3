// Names the process that owns a slot or a temporary folder, so that any other process can tell a
// dead owner from a live one.
import { readFileSync, readlinkSync } from "node:fs"
import * as Os from "node:os"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Files from "./Files.js"
import * as ProcStat from "./ProcStat.js"
import { orUndefined } from "./Try.js"

const boot = () =>
  Files.sha256(
    orUndefined(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1")) ?? Os.hostname(),
  ).slice(0, 8)

/** A pid means something only in one boot of one machine, and in one PID namespace. */
const pidScope = () =>
  `${boot()}-${orUndefined(() => readlinkSync("/proc/self/ns/pid").replace(/\D/g, "")) ?? "0"}`

/** A process, as `pid-start-boot-namespace`. The start time is 0 where there is no `/proc`. */
export const of = (pid: number): Effect.Effect<string> =>
  Effect.sync(() => `${pid}-${ProcStat.read(pid)?.start ?? 0}-${pidScope()}`)

export const self: Effect.Effect<string> = of(process.pid)

const exists = (pid: number) => {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return !Files.describeError(error).includes("ESRCH")
  }
}

/**
 * Whether the owner at the start of `name` still runs. It is `unknown` if this process cannot see
 * it.
 */
export const liveness = (name: string): Effect.Effect<"alive" | "dead" | "unknown"> =>
  Effect.sync(() => {
    const [, pid, start, theirs] = /^(\d+)-(\d+)-(\w+-\d+)/.exec(name) ?? []
    if (theirs !== pidScope()) return "unknown"
    const stat = ProcStat.read(Number(pid))
    if (stat === undefined) return exists(Number(pid)) ? "unknown" : "dead"
    return stat.alive && stat.start === Number(start) ? "alive" : "dead"
  })

/** Whether the owner belongs to another boot, and was last active before this one began. */
export const predatesBoot = (name: string, lastActiveAt: Date): Effect.Effect<boolean> =>
  Effect.map(
    Clock.currentTimeMillis,
    (now) => name.split("-")[2] !== boot() && lastActiveAt.getTime() < now - Os.uptime() * 1000,
  )
