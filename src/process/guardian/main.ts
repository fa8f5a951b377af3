// The guardian is a small detached program, and each run has its own. It owns the run's folder and
// processes, and cleans them up even if its supervisor is killed. It starts on every run, so it
// loads no Effect. `Protocol` shows the whole conversation, and `guard` below follows it.
//
// Descriptor 3 is the connection to the supervisor. Descriptors 4, 5 and 6 carry the child's stdin,
// stdout and stderr.
import { type ChildProcess, spawn } from "node:child_process"
import { EventEmitter, once } from "node:events"
import { mkdirSync } from "node:fs"
import { Socket } from "node:net"
import type { Cleanup } from "../../core/Evidence.js"
import type { Identity } from "../../core/ProcStat.js"
import { orUndefined } from "../../core/Try.js"
import * as FolderCleanup from "../FolderCleanup.js"
import * as Processes from "../Processes.js"
import * as SavedTokens from "../SavedTokens.js"
import * as Libc from "./Libc.js"
import * as ProcessTree from "./ProcessTree.js"
import * as Protocol from "./Protocol.js"

const [trackingMethod, koffiPath = ""] = process.argv.slice(2)
const libc = trackingMethod === "subreaper" ? Libc.becomeSubreaper(koffiPath) : undefined
const reader = trackingMethod === "ps" ? Processes.psReader : Processes.bestReader()

/** The start time is 0 where there is no process table. */
const identify = (pid: number): Identity => ({ pid, start: reader.stat(pid)?.start ?? 0 })
const self = identify(process.pid)

const connection = new Socket({ fd: 3, allowHalfOpen: true })

const report = (message: Protocol.Report): void => {
  connection.write(Protocol.toLine(message))
}

/** Reports only the system's code, because the message of `spawn` could quote the prompt. */
const refuse = (by: Protocol.Refused["by"], error: unknown): void => {
  const errno = error instanceof Error && "code" in error ? String(error.code) : "unknown error"
  report({ _tag: "Refused", by, errno })
}

/** Emits each request of the supervisor under its tag. */
const requests = new EventEmitter()
Protocol.onLines(connection, (line) => {
  const request: Protocol.Request = JSON.parse(line)
  requests.emit(request._tag, request)
})

const nextRequest = <Tag extends Protocol.Request["_tag"]>(tag: Tag) =>
  new Promise<Extract<Protocol.Request, { _tag: Tag }>>((resolve) => requests.once(tag, resolve))

const stopRequested = nextRequest("Stop")

// SIGUSR1 is among these because it would otherwise open Node's debugger.
const exitSignals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"]

/** Resolves when the supervisor has finished or died, or when a signal tells us to exit. */
const exitRequested = new Promise<undefined>((resolve) => {
  const requestExit = () => resolve(undefined)
  connection.on("end", requestExit).on("error", requestExit)
  for (const signal of exitSignals) process.on(signal, requestExit)
})

// `Suspend` can come right behind `Start`, before there is a process to stop, so we remember it.
let isSuspended = false
requests.on("Suspend", () => {
  isSuspended = true
})
requests.on("Resume", () => {
  isSuspended = false
})

/** Suspends and resumes the tree with the supervisor, until the returned function is called. */
const followJobControl = (tree: ProcessTree.ProcessTree): (() => void) => {
  const suspend = () => ProcessTree.suspend(tree)
  const resume = () => ProcessTree.resume(tree)
  if (isSuspended) suspend()
  requests.on("Suspend", suspend).on("Resume", resume)
  return () => requests.off("Suspend", suspend).off("Resume", resume)
}

const trackProcesses = (childPid: number, requestId: string): ProcessTree.ProcessTree => {
  if (libc !== undefined) return ProcessTree.bySubreaper(childPid, libc)
  if (self.start === 0) return ProcessTree.byProcessGroup(childPid)
  return ProcessTree.byMarker(reader, {
    requestId,
    uid: process.getuid?.(),
    since: self.start,
    known: new Set(),
    sessions: new Set([childPid]),
  })
}

const spawnChild = async (request: Protocol.Start): Promise<ChildProcess> => {
  const stdio = Libc.openChildStdio(libc, request)
  try {
    const child = spawn(request.file, request.args, {
      cwd: request.cwd,
      env: request.env,
      stdio: stdio.descriptors,
      // A new session has no terminal on which the child could ask for a sign-in.
      detached: true,
    })
    await once(child, "spawn")
    return child
  } finally {
    stdio.handOver()
  }
}

/** Starts the child, or reports why it cannot and gives `undefined`. */
const startChild = async (
  folder: string,
  request: Protocol.Start,
): Promise<ChildProcess | undefined> => {
  try {
    FolderCleanup.appendNote(folder, { guardian: self, links: request.links })
  } catch (error) {
    refuse("folder", error)
    return undefined
  }
  try {
    return await spawnChild(request)
  } catch (error) {
    refuse("program", error)
    return undefined
  }
}

const reapIntervalMillis = 1000

/** Runs the child until it exits or must stop, and then ends all that it started. */
const runChild = async (run: Protocol.Open, request: Protocol.Start): Promise<Cleanup> => {
  const child = await startChild(run.folder, request)
  if (child?.pid === undefined) return { status: "verified" }
  const identity = identify(child.pid)
  report({ _tag: "Started", ...identity })
  orUndefined(() => FolderCleanup.appendNote(run.folder, { child: identity }))

  const tree = trackProcesses(child.pid, run.requestId)
  const reapOrphans = () => tree.reap(tree.members() ?? [])
  const reapTimer = libc && setInterval(reapOrphans, reapIntervalMillis)
  // We wait for the exit and not for the end of the pipes, which a grandchild can hold for ever.
  const exited = once(child, "exit").then(([code, signal]) =>
    report({ _tag: "Exited", code, signal }),
  )
  const stopFollowing = followJobControl(tree)

  await Promise.race([exited, stopRequested, exitRequested])
  stopFollowing()
  clearInterval(reapTimer)
  return ProcessTree.terminate(tree, request.graceMillis)
}

const guard = async (): Promise<void> => {
  const run = await Promise.race([nextRequest("Open"), exitRequested])
  if (run === undefined) return
  mkdirSync(run.folder, { mode: 0o700 })
  report({ _tag: "Ready", since: self.start })

  const start = await Promise.race([nextRequest("Start"), exitRequested])
  const links = start?.links ?? []
  const stopWatchingTokens = SavedTokens.watch(links)
  const ofProcesses: Cleanup = start ? await runChild(run, start) : { status: "verified" }
  report({ _tag: "Cleared", cleanup: ofProcesses })

  // The folder stays until the supervisor has read it, or is gone.
  await exitRequested
  stopWatchingTokens()
  const ofFolder = FolderCleanup.release(run.folder, links, run.stateFolder)
  report({ _tag: "Released", cleanup: ofFolder })
}

guard()
  .catch((error) => refuse("folder", error))
  .finally(() => connection.end(() => process.exit()))
