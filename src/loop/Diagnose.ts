// `loop diagnose` says why loops have stalled, and with `fix` it repairs them.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { usage } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import type { Concern, Outcome } from "../core/Result.js"
import * as Fields from "./Fields.js"
import { diagnoseAndFix } from "./fix/Apply.js"
import { type Receipt, Receipts } from "./fix/Receipts.js"
import * as Look from "./folder/Look.js"
import * as Targets from "./folder/Targets.js"
import * as LoopServices from "./LoopServices.js"
import * as Snapshot from "./observe/Snapshot.js"
import { type LoopReport, needsRepair } from "./Report.js"

export const Options = Schema.Struct({
  id: Field.optionalArgument("ID", Fields.LoopId, "A joelclaw loop's id. The default is all"),
  ...Targets.Options.fields,
  fix: Field.toggle("Repair joelclaw loops. This can cancel a stuck run and restart the worker"),
  merge: Field.toggle("Let the fix finish an UNMERGED loop, which merges and pushes"),
  timeout: Fields.timeout,
})
export type Options = typeof Options.Type

export type Diagnosed = Outcome<
  { readonly loops: ReadonlyArray<LoopReport> },
  { readonly receipts: ReadonlyArray<Receipt> }
>

const concernAbout = (loops: ReadonlyArray<LoopReport>): Concern | undefined => {
  const unhealthy = loops.filter(needsRepair)
  const [first, ...others] = unhealthy
  if (first === undefined) return undefined
  const sentences = [
    `${first.loop_id} is ${first.diagnosis}.`,
    first.detail,
    first.fix?.detail,
    others.length > 0 && `Loops that need repair besides: ${others.length}.`,
  ]
  const guidance = sentences.filter(Boolean).join(" ")
  const command =
    unhealthy.map((report) => report.command).find((candidate) => candidate !== null) ?? null
  return { reason: "needs_repair", guidance, command }
}

/** Makes the result from the reports, and from the receipts that this operation has written. */
export const toOutcome = Effect.fnUntraced(function* (
  loops: ReadonlyArray<LoopReport>,
): Effect.fn.Return<Diagnosed, never, Receipts> {
  const { written } = yield* Receipts
  const receipts = yield* written
  const concern = concernAbout(loops)
  return { lane: null, data: { loops }, evidence: { receipts }, ...(concern && { concern }) }
})

const diagnoseJoelclaw = Effect.fnUntraced(function* (options: Options) {
  const { id = "all", fix = false, merge = false, timeout = Fields.defaultTimeout } = options
  if (merge && !fix) {
    return yield* usage("--merge only lets --fix finish an UNMERGED loop. Add --fix.")
  }
  const ids = id === "all" ? yield* Snapshot.allLoopIds : [id]
  const snapshots = yield* Snapshot.takeAll(ids)
  const reports = yield* diagnoseAndFix(snapshots, { shouldFix: () => fix, merge, timeout })
  return yield* toOutcome(reports)
})

export const run = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<Diagnosed, LoopServices.LoopError, LoopServices.Dependencies> {
  const targets = yield* Targets.resolve(options)
  if (targets.length === 0) return yield* LoopServices.provide(diagnoseJoelclaw(options))
  if (options.id !== undefined) return yield* usage("Give a loop's id or --dir, not both.")
  if (options.fix || options.merge) {
    return yield* usage(
      "--dir changes nothing, and takes no --fix or --merge. It names the command to run.",
    )
  }
  return yield* LoopServices.provideLocal(Effect.flatMap(Look.once(targets), toOutcome))
})
