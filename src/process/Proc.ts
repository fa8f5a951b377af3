// The kernel's process table. Synchronous, which is several times faster here, and shared with the guardian.
import { readdirSync, readFileSync } from "node:fs"
import * as ProcStat from "../core/ProcStat.js"
import { orUndefined } from "../core/Try.js"
import type { Signal } from "./Escalation.js"
import type { Row } from "./Marker.js"

const read = (path: string) => orUndefined(() => readFileSync(`/proc/${path}`, "latin1"))

export const listsChildren = (): boolean =>
  read(`${process.pid}/task/${process.pid}/children`) !== undefined

/** Everything below `pid`, at a cost that does not depend on how many other processes there are. */
export const descendants = (pid: number): Array<ProcStat.ProcStat> => {
  const childrenOf = (parent: number) =>
    (orUndefined(() => readdirSync(`/proc/${parent}/task`)) ?? [])
      .flatMap((task) => read(`${parent}/task/${task}/children`)?.match(/\d+/g) ?? [])
      .flatMap((child) => ProcStat.read(Number(child)) ?? [])
  const found = childrenOf(pid)
  // The loop also visits what it appends.
  for (const member of found) found.push(...childrenOf(member.pid))
  return found
}

/** Every process, in full for those that started at tick `since` or later. `undefined` where there is no `/proc`. */
export const table = (since: number): Array<Row> | undefined =>
  orUndefined(() => readdirSync("/proc"))
    ?.filter((name) => /^\d+$/.test(name))
    .flatMap((name): Array<Row> => {
      const before = ProcStat.read(Number(name))
      if (before === undefined) return []
      if (before.start < since) return [{ ...before, uid: undefined, environ: undefined }]
      const uid = /^Uid:\s+(\d+)/m.exec(read(`${name}/status`) ?? "")?.[1]
      const environ = read(`${name}/environ`)
      // A process that exited while we read it is gone, not unreadable.
      const after = ProcStat.read(before.pid)
      return after?.start === before.start ? [{ ...after, uid: Number(uid), environ }] : []
    })

/** Signals a whole process group, and says whether there was one. Signal 0 only asks. */
export const signalGroup = (group: number, name: Signal | 0): boolean =>
  group > 1 && orUndefined(() => process.kill(-group, name)) === true
