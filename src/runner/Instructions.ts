// Gives a launch its system prompt. A CLI's own is a coding agent's, of up to 26 KB, which our own
// small prompts do not need. They get a short one and low effort, unless the lane's server refuses.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { LanekeeperError } from "../core/Errors.js"
import type { Lane, Question } from "../lanes/Lane.js"
import { ShortPromptRefusals } from "../state/Stores.js"

type Asked = Pick<Question, "prompt" | "system" | "effort" | "schema">

/** A kind that takes no such system prompt gets the caller's at the head of the prompt. */
export const fit = <A extends Asked>({ kind }: Lane, asked: A): A => {
  const { system, prompt } = asked
  if (system === undefined || kind.accepts?.system?.(system)) return asked
  return { ...asked, system: undefined, prompt: `${system}\n\n${prompt}` }
}

const shortSystemPrompt = "You answer in plain text, exactly as asked. You have no tools."

/** How servers and CLIs refuse a system prompt that is not the CLI's own, or a level of effort. */
const refusesShortPrompt =
  /instructions (?:are|is) (?:not valid|invalid)|only authorized for use with Claude Code|(?:unsupported|invalid|not support\w*).{0,120}(?:effort|thinking[ _]?level)|(?:effort|thinking[ _]?level).{0,80}(?:not supported|unsupported|conflicts)/i

const refusesSchema = /invalid_json_schema|Invalid schema for response_format|text\.format/i

/** Servers change, so the short prompt is tried again after this long. */
const rememberFor = Duration.days(30)

const saidBy = (pattern: RegExp) => (error: LanekeeperError) =>
  error.launched === true &&
  error._tag !== "IsolationViolated" &&
  pattern.test(error.stderrTail ?? "")

const withShortPrompt = Effect.fnUntraced(function* <
  Q extends Asked,
  A,
  E extends LanekeeperError,
  R,
>(
  lane: Lane,
  asked: Q,
  launch: (asked: Q) => Effect.Effect<A, E, R>,
): Effect.fn.Return<A, E, R | ShortPromptRefusals> {
  const store = yield* ShortPromptRefusals
  const now = yield* Clock.currentTimeMillis
  const refused = yield* Effect.orElseSucceed(store.get(lane.name), Option.none)
  const isRemembered = Option.exists(
    refused,
    ({ at }) => now - at.getTime() < Duration.toMillis(rememberFor),
  )
  if (isRemembered) return yield* launch(asked)

  const system = lane.kind.accepts?.system?.(shortSystemPrompt) ? shortSystemPrompt : undefined
  const withOwnPrompt = Effect.gen(function* () {
    yield* Effect.logWarning(
      `The server of ${lane.name} refuses a short system prompt or low effort, so it gets its CLI's own settings.`,
    )
    yield* Effect.ignoreLogged(store.set(lane.name, { at: new Date(now) }))
    return yield* launch(asked)
  })
  return yield* Effect.catchIf(
    launch({ ...asked, system, effort: "low" }),
    saidBy(refusesShortPrompt),
    () => withOwnPrompt,
  )
})

/**
 * Launches with the short prompt if the request is `brief`, and with the CLI's own mode for a
 * schema if it has one. After a refusal of either, it launches once more without.
 */
export const launchWithFallback = <
  Q extends Asked & { readonly brief?: boolean | undefined },
  A,
  E extends LanekeeperError,
  R,
>(
  lane: Lane,
  asked: Q,
  launch: (asked: Q) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R | ShortPromptRefusals> => {
  if (asked.brief) return withShortPrompt(lane, asked, launch)
  if (asked.schema === undefined) return launch(asked)
  // The prompt holds the schema too.
  return Effect.catchIf(launch(asked), saidBy(refusesSchema), () =>
    launch({ ...asked, schema: undefined }),
  )
}
