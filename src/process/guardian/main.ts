// The guardian: one small detached program a run, which owns the run's folder and processes and outlives its
// supervisor. Descriptor 3 is the lifeline; 4, 5 and 6 become the child's stdin, stdout and stderr.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { closeSync, mkdirSync } from "node:fs"
import { Socket } from "node:net"
import { createInterface } from "node:readline"
import type { Cleanup } from "../../core/Errors.js"
import * as ProcStat from "../../core/ProcStat.js"
import { orUndefined } from "../../core/Try.js"
import * as Folder from "../Folder.js"
import * as Family from "./Family.js"
import type { Order, Report, Start } from "./Protocol.js"
import * as Subreaper from "./Subreaper.js"

const [folder = "", requestId = ""] = process.argv.slice(2)
const childStdio = [4, 5, 6]
const subreaper = Subreaper.become()
const since = ProcStat.read(process.pid)?.start

const lifeline = new Socket({ fd: 3, allowHalfOpen: true })
const report = (message: Report) => lifeline.write(`${JSON.stringify(message)}\n`)

// The system's code alone: a message of `spawn` would quote the arguments, and so the prompt.
const refuse = (error: unknown) =>
  report({ _tag: "Refused", cause: error instanceof Error && "code" in error ? String(error.code) : "unknown error" })

const orders = createInterface({ input: lifeline }).on("error", () => {})
const ordered = <Tag extends Order["_tag"]>(tag: Tag) =>
  new Promise<Extract<Order, { _tag: Tag }>>((resolve) =>
    orders.on("line", (line) => {
      // A supervisor that is killed in mid-write leaves half a line.
      const order = orUndefined(() => JSON.parse(line))
      if (order?._tag === tag) resolve(order)
    }),
  )

const stopped = ordered("Stop")
const dismissed = new Promise<undefined>((resolve) => {
  const dismiss = () => resolve(undefined)
  lifeline.on("end", dismiss).on("error", dismiss)
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, dismiss)
})

const familyOf = (child: number): Family.Family => {
  if (subreaper !== undefined) return Family.adopted(child, subreaper)
  if (since === undefined) return Family.grouped(child)
  return Family.marked(child, { requestId, uid: process.getuid?.(), since, known: new Set() })
}

const launch = async ({ file, args, env, cwd }: Start) => {
  try {
    // A new session has no terminal on which the child could ask for a sign-in.
    const child = spawn(file, args, { cwd, env, stdio: childStdio, detached: true })
    await once(child, "spawn")
    return child
  } catch (error) {
    refuse(error)
    return undefined
  } finally {
    for (const descriptor of childStdio) closeSync(descriptor)
  }
}

const supervise = async (order: Start): Promise<Cleanup> => {
  const child = await launch(order)
  if (child?.pid === undefined) return { status: "verified" }
  report({ _tag: "Started", pid: child.pid, start: ProcStat.read(child.pid)?.start ?? 0 })

  const family = familyOf(child.pid)
  const reaper = subreaper && setInterval(() => family.reap(family.members()), 1000)
  // The exit, not the end of the pipes: a grandchild can hold those for ever.
  const exited = once(child, "exit").then(([code, signal]) => report({ _tag: "Exited", code, signal }))
  await Promise.race([exited, stopped, dismissed])
  clearInterval(reaper)
  return Family.end(family, order.graceMillis)
}

const guard = async () => {
  mkdirSync(folder, { mode: 0o700 })
  report({ _tag: "Ready", since: since ?? 0 })

  const order = await Promise.race([ordered("Start"), dismissed])
  report({ _tag: "Cleared", cleanup: order === undefined ? { status: "verified" } : await supervise(order) })

  // The folder stays until the supervisor has read it, or is gone.
  await dismissed
  report({ _tag: "Released", cleanup: Folder.release(folder, order?.links ?? []) })
}

guard()
  .catch(refuse)
  .finally(() => lifeline.end(() => process.exit()))
