// One summary of one text.

import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { usage, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import { Host } from "../core/Host.js"
import type { Outcome } from "../core/Result.js"
import type { Lane } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as Fallback from "../runner/Fallback.js"
import * as Preflight from "../runner/Preflight.js"
import * as Run from "../runner/Run.js"
import * as Opening from "./Opening.js"
import * as Summary from "./Summary.js"

/** The wiki commands' lanes. `unavailable` in the environment is the rollback, and wins over any choice. */
export const chooseLanes = Effect.fnUntraced(function* (names: Registry.Names) {
  const backend = (yield* Host).env.BUTLER_WIKI_SUMMARY_BACKEND?.trim() || undefined
  return yield* Registry.choose(backend === "unavailable" || !names?.length ? backend : names)
})

export interface Written {
  readonly summary: string
  readonly evidence: Run.Evidence & { readonly shortened: boolean }
}

export const withModel = Effect.fnUntraced(function* (
  lane: Lane,
  page: string,
  request: Omit<Run.Request, "prompt">,
) {
  const { text, shortened } = Summary.prompt(page, lane.kind.safePromptBytes)
  const { data, evidence } = yield* Run.answer(lane, { ...request, prompt: text })
  const summary = yield* Either.mapLeft(
    Summary.accept(lane.name, data.text),
    withContext({ evidence }),
  )
  const written: Written = { summary, evidence: { ...evidence, shortened } }
  return written
})

export const Options = Schema.Struct({
  /** The page. */
  text: Schema.String,
  lane: Field.lanes,
  timeout: Field.positiveDuration("How long the summary may take (5m)"),
  preflight: Field.offToggle("skip the preflight"),
})
export type Options = typeof Options.Type

interface Evidence extends Partial<Written["evidence"]> {
  readonly preflight?: Preflight.Evidence
}

/** `summary` is null only on the lane `unavailable`. */
export type Summarized = Outcome<{ readonly summary: string | null }, Evidence & Fallback.Evidence>

const onLane = Effect.fnUntraced(function* (
  lane: Registry.Choice,
  { text, timeout, preflight = true }: Options,
) {
  const outcome = (summary: string | null, evidence: Evidence) => ({
    lane: lane.name,
    data: { summary },
    evidence,
  })
  if (!Registry.isAgent(lane))
    return outcome(lane.name === "extract" ? Opening.of(text).excerpt : null, {})
  const checked = preflight ? { preflight: (yield* Preflight.check(lane, {})).evidence } : {}
  const { summary, evidence } = yield* Effect.mapError(
    withModel(lane, text, { timeout }),
    withContext({ evidence: checked }),
  )
  return outcome(summary, { ...evidence, ...checked })
})

export const run = Effect.fn("Summarize.run")(function* (request: Options) {
  const lanes = yield* chooseLanes(request.lane)
  if (request.text.trim() === "")
    return yield* usage("The page is empty, so there is nothing to summarise.")
  const summarized: Summarized = yield* Fallback.inOrder(lanes, (lane) => onLane(lane, request))
  return summarized
})
