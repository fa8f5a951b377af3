// A receipt records something that we did to a loop, or a change that the watchdog saw. Each one is
// a durable row on disk, a span and a line in the log.
import { randomUUID } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import { StateFolder } from "../../state/StateFolder.js"

/** The part of a receipt that its writer supplies. */
export interface NewReceipt {
  readonly action: "loop.fix" | "loop.state_changed" | "loop.restart" | "loop.nuke" | "loop.watch"
  readonly success: boolean
  readonly message: string
  readonly metadata: {
    /** This is null if the receipt concerns every loop. */
    readonly loop_id: string | null
    readonly diagnosis?: string
    readonly [detail: string]: unknown
  }
}

/** A receipt has the same fields as the telemetry events that the loops' own system emits. */
export interface Receipt extends NewReceipt {
  readonly v: 1
  readonly id: string
  readonly timestamp: number
  readonly level: "info" | "warn"
  readonly source: "lanekeeper"
  readonly component: "loop"
}

interface ReceiptLog {
  /** Fails if a receipt could not be written. It runs first, so that no change goes unrecorded. */
  readonly checkWritable: Effect.Effect<void, ResourceFailed>
  readonly write: (receipt: NewReceipt) => Effect.Effect<void, ResourceFailed>
  /** The receipts that this operation has written so far. */
  readonly written: Effect.Effect<ReadonlyArray<Receipt>>
}

/** A loop in a folder goes by its path, which no span may hold. */
const idForSpan = (id: string) => (id.startsWith("/") ? Files.sha256(id).slice(0, 12) : id)

const spanAttributes = ({ success, metadata }: NewReceipt) => ({
  loop_id: idForSpan(metadata.loop_id ?? "all"),
  status: success ? "ok" : "failed",
  ...(metadata.diagnosis && { reason: metadata.diagnosis }),
})

const makeLog = Effect.gen(function* () {
  const state = yield* StateFolder
  const written: Array<Receipt> = []

  const append = (rows: ReadonlyArray<Receipt>) =>
    state.use("loop/receipts.jsonl", (path) => Files.appendRows(path, rows, { durable: true }))

  const write = Effect.fnUntraced(function* (given: NewReceipt) {
    const timestamp = yield* Clock.currentTimeMillis
    const receipt: Receipt = {
      v: 1,
      id: randomUUID(),
      timestamp,
      source: "lanekeeper",
      component: "loop",
      level: given.success ? "info" : "warn",
      ...given,
    }
    yield* Effect.logInfo(`${given.metadata.loop_id ?? "loops"}: ${given.message}`)
    yield* Effect.withSpan(append([receipt]), given.action, { attributes: spanAttributes(given) })
    written.push(receipt)
  }, Effect.uninterruptible)

  return { checkWritable: append([]), write, written: Effect.sync(() => [...written]) }
})

export class Receipts extends Context.Tag("lanekeeper/Receipts")<Receipts, ReceiptLog>() {
  static readonly layer: Layer.Layer<Receipts, never, StateFolder> = Layer.effect(Receipts, makeLog)
}
