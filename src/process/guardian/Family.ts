// Finding and ending everything that the guardian's child started.
import { setTimeout as sleep } from "node:timers/promises"
import type { Cleanup } from "../../core/Errors.js"
import type { ProcStat } from "../../core/ProcStat.js"
import * as Cleanups from "../Cleanups.js"
import * as Escalation from "../Escalation.js"
import * as Marker from "../Marker.js"
import * as Proc from "../Proc.js"
import type { Subreaper } from "./Subreaper.js"

export interface Family {
  readonly members: () => ReadonlyArray<ProcStat>
  readonly signal: (member: ProcStat, signal: Escalation.Signal) => void
  readonly reap: (members: ReadonlyArray<ProcStat>) => void
  readonly conclude: (verdict: Escalation.Verdict) => Cleanup
}

/** Under a subreaper no process can leave the family, so an empty one is proof. */
export const adopted = (child: number, subreaper: Subreaper): Family => ({
  members: () => Proc.descendants(process.pid),
  signal: Proc.signal,
  reap: (members) => {
    for (const { pid, alive } of members) if (!alive && pid !== child) subreaper.reap(pid)
  },
  conclude: (verdict) => Cleanups.fromVerdict(verdict, "verified", []),
})

/** Without one: the child's session, and whoever still carries the marker. */
export const marked = (child: number, search: Marker.Search): Family => {
  let found: Marker.Found = { ours: [], doubtful: [], next: search }
  return {
    members: () => {
      const table = Proc.table(search.since) ?? []
      found = Marker.find(found.next, table)
      return table.filter((row) => row.session === child || found.ours.includes(row))
    },
    signal: Proc.signal,
    reap: () => {},
    conclude: (verdict) => Cleanups.fromVerdict(verdict, "best_effort", found.doubtful),
  }
}

/** Without `/proc`: the child's process group, which stands as one member. */
export const grouped = (child: number): Family => ({
  members: () =>
    Proc.signalGroup(child, 0) ? [{ pid: child, start: 0, group: child, session: child, alive: true }] : [],
  signal: ({ group }, signal) => Proc.signalGroup(group, signal),
  reap: () => {},
  conclude: (verdict) => Cleanups.fromVerdict(verdict, "best_effort", []),
})

export const end = async (family: Family, graceMillis: number): Promise<Cleanup> => {
  let progress = Escalation.begin(performance.now(), graceMillis)
  while (true) {
    const members = family.members()
    const step = Escalation.step(progress, performance.now(), members)
    if (step._tag !== "Act") return family.conclude(step)
    for (const [member, signal] of step.signals) family.signal(member, signal)
    // A process that keeps forking and exiting outruns a kill by pid, but not one of its group.
    if (step.pastGrace) for (const group of new Set(members.map((m) => m.group))) Proc.signalGroup(group, "SIGKILL")
    family.reap(members)
    await sleep(step.waitMillis)
    progress = step.next
  }
}
