// The watchdog's states, and the one place at which it says that a loop's state has changed.
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../core/Errors.js"
import { wasAttempted } from "./fix/Policy.js"
import { Receipts } from "./fix/Receipts.js"
import { type LoopReport, needsRepair } from "./Report.js"
import { isHealthy } from "./States.js"

/** No state is stored for a running loop, so that seeing one for the first time is no change. */
export const noState = ""

export const stateOf = ({ diagnosis, fix, fix_applied }: LoopReport): string => {
  if (diagnosis === "RUNNING" || fix_applied) return noState
  return fix?.outcome === "refused" ? `${diagnosis} (needs a person)` : diagnosis
}

const nameOf = (state: string) => (state === noState ? "RUNNING" : state)

/** A loop is `stalled` each time that it enters a state that needs repair, even from another. */
const changeOf = (report: LoopReport, from: string): "stalled" | "recovered" | "other" => {
  if (needsRepair(report)) return "stalled"
  return isHealthy(from) ? "other" : "recovered"
}

/** Every change of every watched loop passes through here, once. */
export const announce = Effect.fnUntraced(function* (
  report: LoopReport,
  previous: string,
): Effect.fn.Return<void, ResourceFailed, Receipts> {
  const receipts = yield* Receipts
  const { loop_id, diagnosis, detail, fix, command } = report
  const [from, to] = [nameOf(previous), nameOf(stateOf(report))]
  if (from === to) return
  const change = changeOf(report, from)

  const hasOwnReceipt = fix !== null && wasAttempted(fix)
  if (hasOwnReceipt) return
  const next = change === "stalled" && command && `Next: ${command}`
  yield* receipts.write({
    action: "loop.state_changed",
    success: change !== "stalled",
    message: [`${from} → ${to}.`, detail, fix?.detail, next].filter(Boolean).join(" "),
    metadata: { loop_id, diagnosis, from, to, change },
  })
})
