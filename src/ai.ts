// `lanekeeper/ai` gives a list of lanes as a `LanguageModel` of `@effect/ai`. Each request is one
// tool-less `run`, so nothing is emitted before the whole answer has been judged.
import * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Prompt from "@effect/ai/Prompt"
import type * as Response from "@effect/ai/Response"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { InvalidInput } from "./core/Errors.js"
import { type Answered, Lanekeeper, type Operations, type Options } from "./Lanekeeper.js"
import * as JsonAnswer from "./runner/typed/JsonAnswer.js"
import type { LayerOptions } from "./Services.js"

/** The options of each run, and those of the service if this layer has to build one. */
export interface AiOptions
  extends Pick<Options.Run, "lane" | "model" | "timeout" | "wait" | "label">,
    LayerOptions {}

const module = "lanekeeper"

const refuse = (method: string, description: string) =>
  new AiError.MalformedInput({ module, method, description })

type Turn = { readonly role: Prompt.Message["role"]; readonly text: string }

const toTurn = (method: string, message: Prompt.Message): Either.Either<Turn, AiError.AiError> => {
  if (message.role === "system") return Either.right({ role: "system", text: message.content })
  const texts: Array<string> = []
  for (const part of message.content) {
    if (part.type === "text") texts.push(part.text)
    else if (part.type !== "reasoning")
      return Either.left(
        refuse(
          method,
          `A lane takes only text, and the prompt has a part of the type ${part.type}.`,
        ),
      )
  }
  return Either.right({ role: message.role, text: texts.join("\n") })
}

/** A CLI takes one prompt. A conversation is written as JSON, so that no text can pass for a turn. */
const toPrompt = (turns: ReadonlyArray<Turn>): string => {
  const [only] = turns
  if (turns.length === 1 && only?.role === "user") return only.text
  const request =
    "Below is a conversation, with one message on each line. Reply with the text of the assistant's next message alone."
  return [request, "", ...turns.map((turn) => JSON.stringify(turn))].join("\n")
}

const finishOf = ({ evidence: { usage } }: Answered): Response.FinishPartEncoded => ({
  type: "finish",
  reason: "stop",
  usage: {
    inputTokens: usage?.input_tokens,
    outputTokens: usage?.output_tokens,
    totalTokens: usage ? usage.input_tokens + usage.output_tokens : undefined,
    cachedInputTokens: usage?.cached_tokens,
  },
})

const make = (lanekeeper: Operations, options: Pick<Options.Run, "lane">) => {
  const ask = Effect.fnUntraced(function* (
    method: string,
    { prompt, tools, responseFormat }: LanguageModel.ProviderOptions,
  ) {
    if (tools.length > 0) {
      return yield* refuse(
        method,
        "A lane's run has no tools, so it takes no toolkit. For work with tools, use lanekeeper's delegate.",
      )
    }
    const turns = yield* Effect.forEach(prompt.content, (message) => toTurn(method, message))
    const spoken = turns.filter(({ role }) => role !== "system")
    if (spoken.length === 0) return yield* refuse(method, "The prompt has no message of a user.")
    const system =
      turns
        .flatMap(({ role, text }) => (role === "system" ? [text] : []))
        .join("\n\n")
        .trim() || undefined
    const schema = responseFormat.type === "json" ? responseFormat.schema : undefined

    // `AiError` has no room for other errors, so ours is the cause.
    const answered = yield* Effect.mapError(
      lanekeeper.run({ ...options, prompt: toPrompt(spoken), system, schema }),
      (cause) => new AiError.UnknownError({ module, method, description: cause.guidance, cause }),
    )
    // The caller decodes an object itself, and wants it without a fence.
    const { text } = answered.data
    const bare =
      schema === undefined ? text : JSON.stringify(Either.getOrNull(JsonAnswer.find(text)))
    return { text: bare, id: answered.evidence.request_id, finish: finishOf(answered) }
  })

  return LanguageModel.make({
    generateText: (request) =>
      Effect.map(ask("generateText", request), ({ text, finish }) => [
        { type: "text", text },
        finish,
      ]),
    streamText: (request) =>
      Stream.fromIterableEffect(
        Effect.map(
          ask("streamText", request),
          ({ text, id, finish }): Array<Response.StreamPartEncoded> => [
            { type: "text-start", id },
            { type: "text-delta", id, delta: text },
            { type: "text-end", id },
            finish,
          ],
        ),
      ),
  })
}

/** It uses the `Lanekeeper` that is provided to it. Without one, it builds its own. */
export const layer = ({
  config,
  env,
  kinds,
  ...options
}: AiOptions = {}): Layer.Layer<LanguageModel.LanguageModel, InvalidInput> =>
  Layer.scoped(
    LanguageModel.LanguageModel,
    Effect.gen(function* () {
      const provided = yield* Effect.serviceOption(Lanekeeper)
      if (Option.isSome(provided)) return yield* make(provided.value, options)
      const built = yield* Layer.build(Lanekeeper.layerWith({ config, env, kinds }))
      return yield* make(Context.get(built, Lanekeeper), options)
    }),
  )
