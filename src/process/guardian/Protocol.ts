// What a supervisor and its guardian say to each other, as JSON lines on one socket. The supervisor
// is the process that asked for the run: the lanekeeper binary, or a caller of the library.
//
//   supervisor               guardian
//   Open             ->      makes the folder          ->  Ready
//   Start            ->      starts the child          ->  Started, and later Exited
//   Stop             ->      ends every process        ->  Cleared
//   end of socket    ->      removes the folder        ->  Released
//
// The guardian also ends every process when the child exits, or when the socket ends. The kernel
// ends the socket of a supervisor that is killed, so a run is cleaned up even then.
import type { Readable } from "node:stream"
import type { Cleanup } from "../../core/Evidence.js"
import type { Exit, Link, ProcessSpec } from "../../core/ProcessSpec.js"
import type { Identity } from "../../core/ProcStat.js"

/**
 * The ways to find a run's processes, best first. A guardian that cannot use the one that it is
 * given takes the next that the system has.
 */
export type TrackingMethod = "subreaper" | "proc" | "ps"

export interface Open {
  readonly _tag: "Open"
  readonly folder: string
  readonly requestId: string
  /** Where a refreshed token is kept if it cannot be saved in the user's file. */
  readonly stateFolder: string
}

export interface Start extends Pick<ProcessSpec, "file" | "args" | "env" | "cwd"> {
  readonly _tag: "Start"
  /** The time between SIGTERM and SIGKILL. */
  readonly graceMillis: number
  /** The links in the folder, over which the child may save a refreshed token. */
  readonly links: ReadonlyArray<Link>
  /** Whether the guardian's descriptor 4 is the supervisor's own stdin. */
  readonly sharesStdin: boolean
  /** Whether the child's stderr goes into its stdout. */
  readonly mergesOutput: boolean
}

/** A message from the supervisor. `Suspend` and `Resume` may come at any time. */
export type Request =
  | Open
  | Start
  | { readonly _tag: "Stop" }
  | { readonly _tag: "Suspend" }
  | { readonly _tag: "Resume" }

/** This takes the place of `Ready` or `Started` when the folder or the program has failed. */
export interface Refused {
  readonly _tag: "Refused"
  readonly by: "folder" | "program"
  /** The system's code, such as `ENOENT`. */
  readonly errno: string
}

/** A message from the guardian. `since` is its start time, which no process of the run precedes. */
export type Report =
  | { readonly _tag: "Ready"; readonly since: number }
  | ({ readonly _tag: "Started" } & Identity)
  | Refused
  | ({ readonly _tag: "Exited" } & Exit)
  | { readonly _tag: "Cleared"; readonly cleanup: Cleanup }
  | { readonly _tag: "Released"; readonly cleanup: Cleanup }

export const toLine = (message: Request | Report): string => `${JSON.stringify(message)}\n`

/** Passes on whole lines only. `readline` would also pass on the half that a killed writer left. */
export const onLines = (input: Readable, listener: (line: string) => void): void => {
  let unfinished = ""
  input.setEncoding("utf8").on("data", (text: string) => {
    const lines = (unfinished + text).split("\n")
    unfinished = lines.pop() ?? ""
    for (const line of lines) listener(line)
  })
}
