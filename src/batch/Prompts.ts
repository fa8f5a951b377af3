// The `batch` job, which answers each row of a file and can be run again until all are done. Each
// lane in turn gets the rows that are still due, through the same `runner/Batch` as a wiki's pages.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Config } from "../core/Config.js"
import { type LanekeeperError, usage, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"
import { plural } from "../core/Plural.js"
import * as Progress from "../core/Progress.js"
import type { Outcome } from "../core/Result.js"
import { addUsage, type Lane, type Usage } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import { safeName } from "../ledger/Untrusted.js"
import * as Batch from "../runner/Batch.js"
import * as Fallback from "../runner/Fallback.js"
import * as Guidance from "../runner/Guidance.js"
import * as LaneSlots from "../runner/LaneSlots.js"
import * as Recording from "../runner/Recording.js"
import * as Run from "../runner/Run.js"
import * as AnswerSchema from "../runner/typed/AnswerSchema.js"
import * as PathLock from "../state/PathLock.js"
import * as InputRows from "./InputRows.js"
import * as OutputRows from "./OutputRows.js"

export const Options = Schema.Struct({
  in: Field.argument(
    "IN",
    Field.Text,
    'A file with one {"id": …, "prompt": …} on each line; - is stdin',
  ),
  out: Field.requiredFlag("OUT", Field.Text, "The file of answers, which a rerun completes"),
  ...Run.Options.pick("lane", "model", "system", "schema", "timeout", "label").fields,
  concurrency: Field.count("Ask for fewer rows at once than the lane allows"),
  wait: Field.duration("Wait up to this long for a pending lane, or for another batch on OUT"),
})
export type Options = typeof Options.Type

interface Data {
  /** The rows of the input that have an answer. With `failed` and `left`, these are all of them. */
  readonly done: number
  readonly failed: number
  readonly left: number
  /** Those of `done` that an earlier run had answered. */
  readonly skipped: number
  /** What this run has used, if its lanes say. */
  readonly usage: Usage | null
}

export type Batched = Outcome<Data, Fallback.Evidence>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<Data> {}
}

type Services = Run.Services | Config | Registry.CustomKinds

/** One run of a batch. Its rows report back one by one, so it is updated in place. */
interface Work {
  readonly options: Options
  readonly request: Omit<Run.Request, "prompt">
  readonly input: InputRows.InputRows
  readonly output: OutputRows.OutputRows
  /** The lanes on which each row has failed in this run. None of them is asked for it again. */
  readonly failedOn: Map<InputRows.Row, ReadonlyArray<string>>
  usage: Usage | undefined
  /** The lane that was given rows last. */
  lane: string | null
}

/** A row that someone wrote by hand has no hash, and is taken to answer the prompt as it is. */
const isDone = ({ output }: Work, { id, hash }: InputRows.Row): boolean => {
  const stored = output.stored.get(String(id))
  return stored?.ok === true && (stored.hash ?? hash) === hash
}

const dueRows = (work: Work): ReadonlyArray<InputRows.Row> =>
  Array.from(work.input.rows.values()).filter((row) => !isDone(work, row))

/** These are no fault of one row, and every further row would meet them. */
const stopsBatch = (error: LanekeeperError): boolean =>
  Batch.isFatal(error) || error.reason === "usage" || error.reason === "config_invalid"

const save = Effect.fnUntraced(function* (
  work: Work,
  lane: Lane,
  row: InputRows.Row,
  result: Either.Either<Run.LaneAnswer, LanekeeperError>,
): Effect.fn.Return<void, LanekeeperError> {
  const used = Either.match(result, {
    onLeft: Recording.usageIn,
    onRight: ({ evidence }) => evidence.usage ?? undefined,
  })
  work.usage = addUsage(work.usage, used)
  const { id, hash } = row
  const common = { id, ok: Either.isRight(result), lane: lane.name }
  const usage = used ?? null
  if (Either.isRight(result)) {
    const { text, json = null } = result.right.data
    work.failedOn.delete(row)
    return yield* work.output.append({
      ...common,
      text,
      json,
      usage,
      reason: null,
      guidance: null,
      hash,
    })
  }

  const error = result.left
  if (stopsBatch(error)) return yield* error
  work.failedOn.set(row, [...(work.failedOn.get(row) ?? []), lane.name])
  const { reason, guidance } = error
  yield* work.output.append({ ...common, text: null, json: null, usage, reason, guidance, hash })
  yield* Effect.logWarning(
    `No answer for ${safeName(String(id))}: ${reason}. ${Guidance.inFull(error)}`,
  )
})

/** Gives the lane its rows, and says whether every row of the input is then done. */
const fillOnLane = Effect.fnUntraced(function* (
  work: Work,
  lane: Lane,
): Effect.fn.Return<boolean, LanekeeperError, Services> {
  const due = dueRows(work).filter((row) => !work.failedOn.get(row)?.includes(lane.name))
  // Rows that have failed go last, because a few failures in a row stop the lane.
  const hasFailed = ({ id }: InputRows.Row) => work.output.stored.get(String(id))?.ok === false
  const items = Arr.partition(due, hasFailed).flat()
  const counts = { lane: lane.name, total: items.length, done: 0, failed: 0 }
  if (items.length === 0) return dueRows(work).length === 0
  work.lane = lane.name
  yield* Progress.report("rows", counts)

  yield* Batch.run(lane, {
    items,
    concurrency: work.options.concurrency,
    hasAnswered: false,
    isDue: () => Effect.succeed(true),
    launch: (row) =>
      Effect.flatMap(work.input.promptOf(row), (prompt) =>
        Run.answer(lane, { ...work.request, prompt }),
      ),
    onResult: Effect.fnUntraced(function* (row, result) {
      yield* save(work, lane, row, result)
      counts.done++
      if (Either.isLeft(result)) counts.failed++
      yield* Progress.report("rows", { ...counts, path: safeName(String(row.id)) })
    }),
    spanAttributes: { rows: items.length },
  })
  return dueRows(work).length === 0
})

/** A row holds the JSON as the model gave it, because a decoded value may have no JSON form. */
const withoutDecoding = (schema: AnswerSchema.AnswerSchema): AnswerSchema.AnswerSchema => ({
  ...schema,
  check: (json) => Effect.as(schema.check(json), json),
})

const open = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<Work, LanekeeperError, Services | Scope.Scope> {
  const host = yield* Host
  const { model, system, timeout, label } = options
  const schema = yield* AnswerSchema.load(options.schema)
  if (options.out === "-") return yield* usage("OUT must be a file, because a rerun reads it.")
  const inPath = options.in === "-" ? undefined : Places.expand(host, options.in)
  const outPath = yield* Files.realPathOf(Places.expand(host, options.out))
  if (inPath !== undefined && outPath === (yield* Files.realPathOf(inPath)))
    return yield* usage("IN and OUT must be two files.")

  const shaping = JSON.stringify([system, schema && (schema.jsonSchema ?? {})])
  const input = yield* InputRows.read(inPath, shaping)
  const busy = `Another batch is writing ${outPath}. Try again when it has ended.`
  yield* PathLock.take(`batch-${Files.sha256(outPath).slice(0, 16)}`, busy, options.wait)
  const output = yield* OutputRows.openAt(outPath, () => input.rows.keys())
  const request = { model, system, timeout, label, schema: schema && withoutDecoding(schema) }
  return { options, request, input, output, failedOn: new Map(), usage: undefined, lane: null }
})

export const run: (options: Options) => Effect.Effect<Batched, LanekeeperError, Services> =
  Effect.fn("Prompts.run")(function* (options: Options) {
    const lanes = yield* Registry.chooseAgents(options.lane)
    yield* Fallback.warnIfKindsDiffer(lanes, options.model)
    const work = yield* open(options)
    const total = work.input.rows.size
    const skipped = total - dueRows(work).length

    const tried = Fallback.tryEach(lanes, (lane) => fillOnLane(work, lane), options.wait, {
      isDone: (allDone) => allDone,
    })
    const { result, attempts } = yield* LaneSlots.withLabel(tried, options.label)
    const [due, failed] = [dueRows(work).length, work.failedOn.size]
    const data: Data = {
      done: total - due,
      failed,
      left: due - failed,
      skipped,
      usage: work.usage ?? null,
    }
    const batched: Batched = { lane: work.lane, data, evidence: { attempts } }
    if (Either.isLeft(result)) return yield* withContext(result.left, batched)
    if (failed === 0) return batched

    const guidance = `${plural(failed, "row")} failed, and ${options.out} has the reason of each. Run it again to retry those.`
    return {
      ...batched,
      concern: { reason: "rows_failed", guidance, command: null },
    } satisfies Batched
  }, Effect.scoped)
