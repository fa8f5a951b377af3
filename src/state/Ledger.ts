// Where the ledger's rows are stored. The folder `ledger/` says what they mean.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Stream from "effect/Stream"
import type { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { ledgerFile } from "../core/Places.js"
import { StateFolder } from "./StateFolder.js"

/** The field names are those of the `executor-usage.jsonl` ledgers that users already have. */
export interface Row {
  /** The row's time, in ISO 8601. */
  readonly t: string
  /** The name of the lane. */
  readonly provider: string
  /** The operation that wrote the row. */
  readonly op: "run" | "preflight" | "exec" | "delegate" | "probe" | "wiki"
  /** How the work ended, as an exit code or a word such as `ok` or `interrupted`. */
  readonly status: string | number
  readonly ok: boolean
  /** Whether the program was started. It is left out where that is not known. */
  readonly launched?: boolean
  /** This marks a successful `exec` in which the lane's own CLI gave no answer that we could see. */
  readonly answered?: false
  readonly timedOut: boolean
  /** How long the work took, in seconds. */
  readonly secs: number
  /** The number of input tokens. */
  readonly in?: number | undefined
  /** The number of output tokens. */
  readonly out?: number | undefined
  /** How many of the input tokens were cached. */
  readonly cached?: number | undefined
  /** The cost in the CLI's own reckoning. */
  readonly cost_usd?: number | undefined
  /** The model that the CLI named, or else the one that was asked for. */
  readonly model?: string | undefined
  /** The reason of the error, if the work failed. */
  readonly reason?: string | undefined
  readonly subreason?: string | undefined
  /** The end of the program's error output, with its secrets removed. */
  readonly stderrTail?: string | undefined
  /** The guidance of an incident's error, which says what was left and where. */
  readonly guidance?: string | undefined
  /** This is set on the row that ends a probe in which all of the lane's checks passed. */
  readonly proves?: "isolation" | undefined
  /** When the lane may be tried again, in ISO 8601. */
  readonly retry_at?: string | undefined
  readonly request_id: string
  /** The caller's working folder. */
  readonly cwd: string
  /** The caller's own name for the work. */
  readonly label?: string | undefined
}

/** Adds the format's version, which every stored row has. */
export const withFormatVersion = (row: Row): Row & { readonly v: 1 } => ({ v: 1, ...row })

const inFile = (state: StateFolder["Type"]): Ledger["Type"] => {
  const appendRows = (rows: ReadonlyArray<object>) =>
    state.use(ledgerFile, (path) => Files.appendRows(path, rows))
  return {
    ready: appendRows([]),
    append: (row) => appendRows([withFormatVersion(row)]),
    location: state.pathOf(ledgerFile),
    read: state.stream(ledgerFile),
  }
}

/** The record of every run, from which `health` learns the state of each lane. */
export class Ledger extends Context.Tag("lanekeeper/Ledger")<
  Ledger,
  {
    /**
     * Checks that a row could be written, and writes none. It is called before a launch, so that
     * nothing runs that cannot be recorded.
     */
    readonly ready: Effect.Effect<void, ResourceFailed>
    /** Adds one row. Several fibers and processes may call it at once. */
    readonly append: (row: Row) => Effect.Effect<void, ResourceFailed>
    /** Tells a person where the rows are, such as a path. It must not hold a password. */
    readonly location: string
    /**
     * Streams the rows so far, oldest first, as UTF-8 with one JSON object a line. A chunk may end
     * anywhere, and large chunks are read fastest. The stream is empty before the first row.
     */
    readonly read: Stream.Stream<Uint8Array, ResourceFailed>
  }
>() {
  /** Keeps the rows in the file `ledger.jsonl` in the state folder. */
  static readonly layer: Layer.Layer<Ledger, never, StateFolder> = Layer.effect(
    Ledger,
    Effect.map(StateFolder, inFile),
  )
}
