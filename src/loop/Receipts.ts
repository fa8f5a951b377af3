// What we did to a loop, or saw change: one row on disk, one span and one line of the log.
import { randomUUID } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Files from "../core/Files.js"
import { StateFolder } from "../state/StateFolder.js"

export interface Deed {
  readonly action: "loop.fix" | "loop.state_changed" | "loop.restart" | "loop.nuke" | "loop.watch"
  readonly success: boolean
  readonly message: string
  readonly metadata: {
    /** `null` for what concerns every loop. */
    readonly loop_id: string | null
    readonly diagnosis?: string
    readonly [fact: string]: unknown
  }
}

/** It has the fields of the telemetry events that the loop's own system emits. */
export interface Receipt extends Deed {
  readonly v: 1
  readonly id: string
  readonly timestamp: number
  readonly level: "info" | "warn"
  readonly source: "lanekeeper"
  readonly component: "loop"
}

const make = Effect.map(StateFolder, (state) => {
  const written: Array<Receipt> = []
  const append = (rows: ReadonlyArray<Receipt>) =>
    state.use("loop/receipts.jsonl", (path) => Files.appendRows(path, rows, { durable: true }))
  return {
    /** Fails if a receipt could not be written, so that nothing is done off the record. */
    ready: append([]),
    /** Those of this operation. */
    written: Effect.sync((): ReadonlyArray<Receipt> => [...written]),
    write: Effect.fnUntraced(function* (deed: Deed) {
      const receipt: Receipt = {
        v: 1,
        id: randomUUID(),
        timestamp: yield* Clock.currentTimeMillis,
        source: "lanekeeper",
        component: "loop",
        level: deed.success ? "info" : "warn",
        ...deed,
      }
      const { loop_id, diagnosis } = deed.metadata
      const status = deed.success ? "ok" : "failed"
      const attributes = {
        loop_id: loop_id ?? "all",
        status,
        ...(diagnosis && { reason: diagnosis }),
      }
      yield* Effect.logInfo(`${loop_id ?? "loops"}: ${deed.message}`)
      yield* Effect.withSpan(append([receipt]), deed.action, { attributes })
      written.push(receipt)
    }, Effect.uninterruptible),
  }
})

export class Receipts extends Effect.Service<Receipts>()("lanekeeper/loop/Receipts", {
  effect: make,
}) {}
