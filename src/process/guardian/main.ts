// The guardian: one small detached program a run, which owns the run's folder and processes and outlives its
// supervisor. Descriptor 3 is the lifeline; 4, 5 and 6 lead to the child's stdin, stdout and stderr.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync } from "node:fs"
import { Socket } from "node:net"
import type { Cleanup } from "../../core/Evidence.js"
import { orUndefined } from "../../core/Try.js"
import * as Folder from "../Folder.js"
import * as SavedTokens from "../SavedTokens.js"
import * as Tables from "../Tables.js"
import * as Family from "./Family.js"
import { onLines } from "./Framing.js"
import * as Libc from "./Libc.js"
import type { Open, Order, Report, Start } from "./Protocol.js"
import * as Stdio from "./Stdio.js"

const [means, koffiPath = ""] = process.argv.slice(2)
const libc = means === "subreaper" ? Libc.becomeSubreaper(koffiPath) : undefined
const table = means === "ps" ? Tables.ps : Tables.best()
const identify = (pid: number) => ({ pid, start: table.stat(pid)?.start ?? 0 })
const self = identify(process.pid)

const lifeline = new Socket({ fd: 3, allowHalfOpen: true })
const report = (message: Report) => lifeline.write(`${JSON.stringify(message)}\n`)

// The system's code alone: a message of `spawn` would quote the arguments, and so the prompt.
const refuse = (by: "folder" | "program") => (error: unknown) => {
  report({
    _tag: "Refused",
    by,
    cause: error instanceof Error && "code" in error ? String(error.code) : "unknown error",
  })
  return undefined
}

onLines(lifeline, (line) => {
  const order: Order = JSON.parse(line)
  lifeline.emit(order._tag, order)
})
const ordered = <Tag extends Order["_tag"]>(tag: Tag) =>
  new Promise<Extract<Order, { _tag: Tag }>>((resolve) => lifeline.once(tag, resolve))

const stopped = ordered("Stop")
const dismissed = new Promise<undefined>((resolve) => {
  const dismiss = () => resolve(undefined)
  lifeline.on("end", dismiss).on("error", dismiss)
  // SIGUSR1 would open Node's debugger.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"])
    process.on(signal, dismiss)
})

// The order to suspend can come right behind the order to start, before there is a family to stop.
let isSuspended = false
lifeline.on("Suspend", () => (isSuspended = true)).on("Resume", () => (isSuspended = false))

/** Suspends and resumes the family with the supervisor, until the function that it returns is called. */
const followSupervisor = (family: Family.Family) => {
  const suspend = () => Family.suspend(family)
  const resume = () => Family.resume(family)
  if (isSuspended) suspend()
  lifeline.on("Suspend", suspend).on("Resume", resume)
  return () => lifeline.off("Suspend", suspend).off("Resume", resume)
}

const familyOf = (child: number, requestId: string): Family.Family => {
  if (libc !== undefined) return Family.adopted(child, libc)
  if (self.start === 0) return Family.grouped(child)
  const search = { requestId, uid: process.getuid?.(), since: self.start, known: new Set<string>() }
  return Family.marked(table, { ...search, sessions: new Set([child]) })
}

const launch = async (order: Start) => {
  const stdio = Stdio.open(libc, order)
  try {
    // A new session has no terminal on which the child could ask for a sign-in.
    const child = spawn(order.file, order.args, {
      cwd: order.cwd,
      env: order.env,
      stdio: stdio.descriptors,
      detached: true,
    })
    await once(child, "spawn")
    return child
  } finally {
    stdio.handOver()
  }
}

const supervise = async ({ folder, requestId }: Open, order: Start): Promise<Cleanup> => {
  const child = await Promise.resolve()
    .then(() => Folder.note(folder, { guardian: self, links: order.links }))
    .then(() => launch(order).catch(refuse("program")), refuse("folder"))
  if (child?.pid === undefined) return { status: "verified" }
  const identity = identify(child.pid)
  report({ _tag: "Started", ...identity })
  orUndefined(() => Folder.note(folder, { child: identity }))

  const family = familyOf(child.pid, requestId)
  const reaper = libc && setInterval(() => family.reap(family.members() ?? []), 1000)
  // The exit, not the end of the pipes: a grandchild can hold those for ever.
  const exited = once(child, "exit").then(([code, signal]) =>
    report({ _tag: "Exited", code, signal }),
  )
  const stopFollowing = followSupervisor(family)
  await Promise.race([exited, stopped, dismissed])
  stopFollowing()
  clearInterval(reaper)
  return Family.end(family, order.graceMillis)
}

const guard = async () => {
  const run = await Promise.race([ordered("Open"), dismissed])
  if (run === undefined) return
  mkdirSync(run.folder, { mode: 0o700 })
  report({ _tag: "Ready", since: self.start })

  const order = await Promise.race([ordered("Start"), dismissed])
  const links = order?.links ?? []
  const stopWatching = SavedTokens.watch(links)
  report({
    _tag: "Cleared",
    cleanup: order === undefined ? { status: "verified" } : await supervise(run, order),
  })

  // The folder stays until the supervisor has read it, or is gone.
  await dismissed
  stopWatching()
  report({ _tag: "Released", cleanup: Folder.release(run.folder, links, run.stateFolder) })
}

guard()
  .catch(refuse("folder"))
  .finally(() => lifeline.end(() => process.exit()))
