import * as Proc from "../Proc.js"

const PR_SET_CHILD_SUBREAPER = 36
const WNOHANG = 1

export interface Subreaper {
  /** Collects an adopted orphan if it has exited. Node collects only the children that it started. */
  readonly reap: (pid: number) => void
}

/** Makes every orphan below this process its child. `undefined` where the system cannot do that. */
export const become = (): Subreaper | undefined => {
  if (!Proc.listsChildren()) return undefined
  try {
    const koffi: typeof import("koffi") = require("koffi")
    const libc = koffi.load(null)
    const prctl = libc.func("int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long)")
    const waitpid = libc.func("int waitpid(int, void *, int)")
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) !== 0) return undefined
    return { reap: (pid) => waitpid(pid, null, WNOHANG) }
  } catch {
    return undefined
  }
}
