// The system calls that Node lacks.
import * as Proc from "../Proc.js"

const PR_SET_CHILD_SUBREAPER = 36
const WNOHANG = 1
const O_CLOEXEC = 0x80000

export interface Libc {
  /** Collects an adopted orphan if it has exited. Node collects only the children that it started. */
  readonly reap: (pid: number) => void
  /** `undefined` when no descriptor is free. */
  readonly pipe: () => { readonly read: number; readonly write: number } | undefined
}

/** Makes every orphan below this process its child. `undefined` where the system cannot do that. */
export const becomeSubreaper = (koffiPath: string): Libc | undefined => {
  if (!Proc.listsChildren()) return undefined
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
        const [read = -1, write = -1] =
          pipe2(ends, O_CLOEXEC) === 0 ? new Int32Array(ends.buffer) : []
        return read < 0 ? undefined : { read, write }
      },
    }
  } catch {
    return undefined
  }
}
