// The two things that the guardian needs from Linux and that Node lacks: adopting orphans, and real
// pipes for its child. It calls the C library through koffi, and works without them if it must.
import { closeSync } from "node:fs"
import { Socket } from "node:net"
import * as Processes from "../Processes.js"
import type { Start } from "./Protocol.js"

const PR_SET_CHILD_SUBREAPER = 36
const WNOHANG = 1
const O_CLOEXEC = 0x80000

interface PipeEnds {
  readonly read: number
  readonly write: number
}

export interface Libc {
  /** Collects an adopted orphan if it has exited. Node collects only the children it starts. */
  readonly reap: (pid: number) => void
  /** Opens a pipe, or gives `undefined` when no descriptor is free. */
  readonly pipe: () => PipeEnds | undefined
}

/**
 * Makes this process a subreaper, so that every orphan below it becomes its child. It gives
 * `undefined` where the system cannot do that.
 */
export const becomeSubreaper = (koffiPath: string): Libc | undefined => {
  if (!Processes.canListChildren()) return undefined
  try {
    const koffi: typeof import("koffi") = require(koffiPath)
    const libc = koffi.load(null)
    const prctl = libc.func(
      "int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long)",
    )
    const waitpid = libc.func("int waitpid(int, void *, int)")
    const pipe2 = libc.func("int pipe2(void *, int)")
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) !== 0) return undefined
    return {
      reap: (pid) => waitpid(pid, null, WNOHANG),
      pipe: () => {
        const ends = Buffer.alloc(8)
        if (pipe2(ends, O_CLOEXEC) !== 0) return undefined
        const [read = -1, write = -1] = new Int32Array(ends.buffer)
        return read < 0 ? undefined : { read, write }
      },
    }
  } catch {
    return undefined
  }
}

/** The guardian's descriptors that lead to the supervisor, for the child's three streams. */
const supervisor = { stdin: 4, stdout: 5, stderr: 6 }

const forward = (from: number, to: number): void => {
  const source = new Socket({ fd: from, writable: false })
  const sink = new Socket({ fd: to, readable: false })
  // An error at one end closes the other, so that the child meets the same end of file or broken
  // pipe as it would without us.
  source.on("error", () => sink.destroy())
  sink.on("error", () => source.destroy())
  sink.on("finish", () => sink.destroy())
  source.pipe(sink)
}

export interface ChildStdio {
  /** The descriptors that the child gets as its stdin, stdout and stderr. */
  readonly descriptors: Array<number>
  /** Closes our copies of them and starts to forward the pipes. Call it after the spawn. */
  readonly handOver: () => void
}

/**
 * Node's pipes are sockets, and on Linux a child cannot open a socket as `/dev/stdin` or
 * `/dev/stderr`, as scripts do. So the child gets real pipes, which we forward to the supervisor's
 * sockets. Where no pipe can be opened, it gets the socket itself.
 */
export const openChildStdio = (libc: Libc | undefined, request: Start): ChildStdio => {
  const stdinPipe = request.sharesStdin ? undefined : libc?.pipe()
  const stdoutPipe = libc?.pipe()
  const stderrPipe = request.mergesOutput ? undefined : libc?.pipe()

  const stdin = stdinPipe?.read ?? supervisor.stdin
  const stdout = stdoutPipe?.write ?? supervisor.stdout
  const stderr = stderrPipe?.write ?? supervisor.stderr
  return {
    descriptors: [stdin, stdout, request.mergesOutput ? stdout : stderr],
    handOver: () => {
      // `stderr` is closed even when the child did not get it, so that the supervisor sees it end.
      for (const descriptor of [stdin, stdout, stderr]) closeSync(descriptor)
      if (stdinPipe) forward(supervisor.stdin, stdinPipe.write)
      if (stdoutPipe) forward(stdoutPipe.read, supervisor.stdout)
      if (stderrPipe) forward(stderrPipe.read, supervisor.stderr)
    },
  }
}
