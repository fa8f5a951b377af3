// Finds, suspends and ends the guardian's child and everything that it started. There are three
// ways to find them, and the guardian uses the best that the system allows.
import { readFileSync } from "node:fs"
import type { Cleanup } from "../../core/Evidence.js"
import * as ProcStat from "../../core/ProcStat.js"
import { orUndefined } from "../../core/Try.js"
import * as Cleanups from "../Cleanups.js"
import * as Escalation from "../Escalation.js"
import * as Marker from "../Marker.js"
import * as Processes from "../Processes.js"
import type { Libc } from "./Libc.js"

type Members = ReadonlyArray<ProcStat.ProcStat>

export interface ProcessTree {
  /** Reads the members afresh, or gives `undefined` if the process table cannot be read. */
  readonly members: () => Members | undefined
  /** The process groups that hold nothing but members. */
  readonly groups: (members: Members) => Iterable<number>
  readonly signal: (member: ProcStat.ProcStat, signal: Escalation.Signal) => void
  /** Collects the members that we adopted and that have exited. */
  readonly reap: (members: Members) => void
  /** Says how much a verdict proves, given the way in which the members were found. */
  readonly cleanupFor: (verdict: Escalation.Verdict) => Cleanup
}

/** No process can leave the tree of a subreaper, so an empty tree proves that all are gone. */
export const bySubreaper = (childPid: number, libc: Libc): ProcessTree => ({
  members: () => Processes.descendants(process.pid),
  groups: (members) => new Set(members.map(({ group }) => group)),
  signal: (member, signal) => Processes.signal(Processes.procReader, member, signal),
  reap: (members) => {
    for (const { pid, alive } of members) {
      if (!alive && pid !== childPid) libc.reap(pid)
    }
  },
  cleanupFor: (verdict) => Cleanups.fromVerdict(verdict, "verified", []),
})

/** The members are the child's session, whatever carries the marker, and their descendants. */
export const byMarker = (reader: Processes.Reader, search: Marker.Search): ProcessTree => {
  let found: Marker.Found = { ours: [], uncertain: [], groups: [...search.sessions], next: search }
  return {
    members: () => {
      const rows = reader.list(search.since)
      if (rows === undefined) return undefined
      found = Marker.find(found.next, rows)
      return found.ours
    },
    groups: () => found.groups,
    signal: (member, signal) => Processes.signal(reader, member, signal),
    reap: () => {},
    cleanupFor: (verdict) => Cleanups.fromVerdict(verdict, "best_effort", found.uncertain),
  }
}

/** With no process table at all, the child's whole process group counts as one member. */
export const byProcessGroup = (childPid: number): ProcessTree => {
  const wholeGroup: ProcStat.ProcStat = {
    pid: childPid,
    start: 0,
    parent: 0,
    group: childPid,
    session: childPid,
    alive: true,
  }
  return {
    members: () => (Processes.signalGroup(childPid, 0) ? [wholeGroup] : []),
    groups: () => [],
    signal: ({ group }, signal) => Processes.signalGroup(group, signal),
    reap: () => {},
    cleanupFor: (verdict) => Cleanups.fromVerdict(verdict, "best_effort", []),
  }
}

const signalGroups = (tree: ProcessTree, members: Members, signal: Escalation.Signal): void => {
  for (const group of tree.groups(members)) Processes.signalGroup(group, signal)
}

/** A member that cannot be stopped, such as another user's, may go on forking for ever. */
const maxSuspendRounds = 20

/** Stops every member with SIGSTOP. The kernel discards SIGTSTP in a session that has no shell. */
export const suspend = (tree: ProcessTree): void => {
  const stopped = new Set<string>()
  // A member may fork between our reading and our signal, so we read again until nothing is new.
  for (let round = 0; round < maxSuspendRounds; round++) {
    const members = tree.members() ?? []
    const running = members.filter((member) => !stopped.has(ProcStat.key(member)))
    if (running.length === 0) return
    for (const member of running) {
      tree.signal(member, "SIGSTOP")
      stopped.add(ProcStat.key(member))
    }
    signalGroups(tree, members, "SIGSTOP")
  }
}

/** Continues children before their parents, so that no parent finds its child stopped. */
export const resume = (tree: ProcessTree): void => {
  const members = tree.members() ?? []
  for (const member of members.toReversed()) tree.signal(member, "SIGCONT")
  signalGroups(tree, members, "SIGCONT")
}

// `performance` and `node:timers/promises` would each add a module to every run's start-up.
const nowMillis = () => process.uptime() * 1000
const sleep = (millis: number) => new Promise((resolve) => setTimeout(resolve, millis))

/** Ends every member with SIGTERM, or after the grace period with SIGKILL. It says what is left. */
const escalate = async (tree: ProcessTree, graceMillis: number): Promise<Cleanup> => {
  let progress = Escalation.begin(nowMillis(), graceMillis)
  while (true) {
    const members = tree.members()
    if (members === undefined) {
      signalGroups(tree, [], "SIGKILL")
      return Cleanups.unreadableTable
    }
    const step = Escalation.step(progress, nowMillis(), members)
    if (step._tag !== "Act") return tree.cleanupFor(step)

    for (const [member, signal] of step.signals) tree.signal(member, signal)
    // A process that keeps forking and exiting outruns a kill by pid, but not one of its group.
    if (step.pastGrace) signalGroups(tree, members, "SIGKILL")
    tree.reap(members)
    await sleep(step.waitMillis)
    progress = step.next
  }
}

/** A guardian leads a session of its own, so the other members' arguments are never read. */
const isGuardian = ({ pid, session }: ProcStat.ProcStat): boolean => {
  if (pid !== session) return false
  const commandLine = orUndefined(() => readFileSync(`/proc/${pid}/cmdline`, "latin1")) ?? ""
  const [, script = ""] = commandLine.split("\0")
  return script.endsWith("/guardian.cjs")
}

/** How long the guardian of a nested run may take to clean up, once its processes are gone. */
const nestedGraceMillis = 2000

/**
 * Ends every member, and says what is left. The guardians of nested runs are ended last, because
 * one that is killed with its run leaves that run's folder behind.
 */
export const terminate = async (tree: ProcessTree, graceMillis: number): Promise<Cleanup> => {
  const guardians = new Set<number>()
  const withoutGuardians: ProcessTree = {
    ...tree,
    members: () => {
      const members = tree.members()
      const spared = new Set(members?.filter(isGuardian))
      for (const { pid } of spared) guardians.add(pid)
      return members?.filter((member) => !spared.has(member))
    },
    groups: (members) => [...tree.groups(members)].filter((group) => !guardians.has(group)),
  }
  const cleanup = await escalate(withoutGuardians, graceMillis)
  return guardians.size === 0 ? cleanup : escalate(tree, nestedGraceMillis)
}
