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
  readonly t: string
  readonly provider: string
  readonly op: "run" | "preflight" | "exec" | "probe" | "wiki"
  readonly status: string | number
  readonly ok: boolean
  /** Left out where it is not known. */
  readonly launched?: boolean
  readonly timedOut: boolean
  readonly secs: number
  readonly in?: number | undefined
  readonly out?: number | undefined
  readonly reason?: string | undefined
  readonly stderrTail?: string | undefined
  /** For an incident: the error's guidance, which says what was left and where. */
  readonly guidance?: string | undefined
  /** On the row that ends a probe in which all of the lane's checks passed. */
  readonly proves?: "isolation" | undefined
  readonly retry_at?: string | undefined
  readonly request_id: string
  readonly cwd: string
}

/** A row as it is stored. */
export const stamped = (row: Row) => ({ v: 1, ...row })

const inFile = Effect.map(StateFolder, (state): Ledger["Type"] => {
  const write = (rows: ReadonlyArray<object>) =>
    state.use(ledgerFile, (path) => Files.appendRows(path, rows))
  return {
    ready: write([]),
    append: (row) => write([stamped(row)]),
    location: state.pathOf(ledgerFile),
    read: state.stream(ledgerFile),
  }
})

export class Ledger extends Context.Tag("lanekeeper/Ledger")<
  Ledger,
  {
    /** Fails if a row could not be written, so that nothing is launched off the record. */
    readonly ready: Effect.Effect<void, ResourceFailed>
    readonly append: (row: Row) => Effect.Effect<void, ResourceFailed>
    /** Where `read` reads, for a person: a path, or an address without its password. */
    readonly location: string
    /** The JSON lines so far, oldest first, in large chunks that may end anywhere. Empty before the first row. */
    readonly read: Stream.Stream<Uint8Array, ResourceFailed>
  }
>() {
  /** The file `ledger.jsonl` in the state folder. */
  static readonly layer: Layer.Layer<Ledger, never, StateFolder> = Layer.effect(Ledger, inFile)
}
