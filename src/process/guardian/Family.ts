// Finding, suspending and ending everything that the guardian's child started.
import type { Cleanup } from "../../core/Evidence.js"
import { key, type ProcStat } from "../../core/ProcStat.js"
import * as Cleanups from "../Cleanups.js"
import * as Escalation from "../Escalation.js"
import * as Marker from "../Marker.js"
import * as Proc from "../Proc.js"
import * as Tables from "../Tables.js"
import type { Libc } from "./Libc.js"

export interface Family {
  /** `undefined` when they cannot be told. */
  readonly members: () => ReadonlyArray<ProcStat> | undefined
  /** The process groups that hold nothing but members. */
  readonly groups: (members: ReadonlyArray<ProcStat>) => Iterable<number>
  readonly signal: (member: ProcStat, signal: Escalation.Signal) => void
  readonly reap: (members: ReadonlyArray<ProcStat>) => void
  readonly conclude: (verdict: Escalation.Verdict) => Cleanup
}

/** Under a subreaper no process can leave the family, so an empty one is proof. */
export const adopted = (child: number, libc: Libc): Family => ({
  members: () => Proc.descendants(process.pid),
  groups: (members) => new Set(members.map(({ group }) => group)),
  signal: (member, signal) => Tables.signal(Tables.proc, member, signal),
  reap: (members) => {
    for (const { pid, alive } of members) if (!alive && pid !== child) libc.reap(pid)
  },
  conclude: (verdict) => Cleanups.fromVerdict(verdict, "verified", []),
})

/** Without one: the child's session, whoever still carries the marker, and their descendants. */
export const marked = (table: Tables.Table, search: Marker.Search): Family => {
  let found: Marker.Found = { ours: [], doubtful: [], groups: [...search.sessions], next: search }
  return {
    members: () => {
      const rows = table.read(search.since)
      if (rows !== undefined) found = Marker.find(found.next, rows)
      return rows && found.ours
    },
    groups: () => found.groups,
    signal: (member, signal) => Tables.signal(table, member, signal),
    reap: () => {},
    conclude: (verdict) => Cleanups.fromVerdict(verdict, "best_effort", found.doubtful),
  }
}

/** With no process table at all: the child's process group, which stands as one member. */
export const grouped = (child: number): Family => ({
  members: () =>
    Proc.signalGroup(child, 0)
      ? [{ pid: child, start: 0, parent: 0, group: child, session: child, alive: true }]
      : [],
  groups: () => [],
  signal: ({ group }, signal) => Proc.signalGroup(group, signal),
  reap: () => {},
  conclude: (verdict) => Cleanups.fromVerdict(verdict, "best_effort", []),
})

/** A member that cannot be stopped, such as another user's, may go on forking for ever. */
const maxSuspendRounds = 20

/** Stops every member. It takes SIGSTOP, because the kernel discards SIGTSTP in a session that has no shell. */
export const suspend = (family: Family): void => {
  const stopped = new Set<string>()
  // A member may fork between our reading and our signal, so we read again until nothing is new.
  for (let round = 0; round < maxSuspendRounds; round++) {
    const members = family.members() ?? []
    const unseen = members.filter((member) => !stopped.has(key(member)))
    if (unseen.length === 0) return
    for (const member of unseen) {
      family.signal(member, "SIGSTOP")
      stopped.add(key(member))
    }
    for (const group of family.groups(members)) Proc.signalGroup(group, "SIGSTOP")
  }
}

/** Continues children before their parents, so that no parent finds its child stopped. */
export const resume = (family: Family): void => {
  const members = family.members() ?? []
  for (const member of members.toReversed()) family.signal(member, "SIGCONT")
  for (const group of family.groups(members)) Proc.signalGroup(group, "SIGCONT")
}

// `performance` and `node:timers/promises` would each add a module to every run's start-up.
const now = () => process.uptime() * 1000
const sleep = (millis: number) => new Promise((resolve) => setTimeout(resolve, millis))

export const end = async (family: Family, graceMillis: number): Promise<Cleanup> => {
  const killGroups = (members: ReadonlyArray<ProcStat>) => {
    for (const group of family.groups(members)) Proc.signalGroup(group, "SIGKILL")
  }
  let progress = Escalation.begin(now(), graceMillis)
  while (true) {
    const members = family.members()
    if (members === undefined) {
      killGroups([])
      return Cleanups.unreadableTable
    }
    const step = Escalation.step(progress, now(), members)
    if (step._tag !== "Act") return family.conclude(step)
    for (const [member, signal] of step.signals) family.signal(member, signal)
    // A process that keeps forking and exiting outruns a kill by pid, but not one of its group.
    if (step.pastGrace) killGroups(members)
    family.reap(members)
    await sleep(step.waitMillis)
    progress = step.next
  }
}
