import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { Config, LaneSettings } from "../core/Config.js"
import { InvalidInput, usage } from "../core/Errors.js"
import type { Account, Kind, Lane } from "./Lane.js"
import * as PublicKind from "./PublicKind.js"

/** Each is loaded only when a lane of that kind is chosen. */
const builtIn: Record.ReadonlyRecord<string, Effect.Effect<Kind>> = {
  agy: Effect.promise(async () => (await import("./agy/Agy.js")).agy),
  codex: Effect.promise(async () => (await import("./codex/Codex.js")).codex),
  gemini: Effect.promise(async () => (await import("./gemini/Gemini.js")).gemini),
  claude: Effect.promise(async () => (await import("./claude/Claude.js")).claude),
  command: Effect.promise(async () => (await import("./command/Command.js")).command),
}

type Kinds = Record.ReadonlyRecord<string, PublicKind.Kind>

/** A library caller's own kinds, by name. Each is also a lane of that name. */
export class CustomKinds extends Context.Tag("lanekeeper/CustomKinds")<CustomKinds, Kinds>() {
  static readonly layerWith = (kinds: Kinds): Layer.Layer<CustomKinds> =>
    Layer.succeed(CustomKinds, kinds)

  static readonly layer: Layer.Layer<CustomKinds> = CustomKinds.layerWith({})
}

/** The wiki's lanes without a model: a page's own opening, and no summary at all. */
const withoutModel = [{ name: "extract" }, { name: "unavailable" }] as const
export type BuiltIn = (typeof withoutModel)[number]

export type Choice = Lane | BuiltIn

export const isAgent = (choice: Choice): choice is Lane => "kind" in choice

/** One lane's name, or several in fallback order. */
export type Names = string | ReadonlyArray<string> | undefined

const defaults = Schema.decodeSync(LaneSettings)({})

/** The lane of that name, of whatever kind, or one with the default settings. */
export const accountOf = (name: string): Effect.Effect<Account, never, Config> =>
  Effect.map(Config, ({ lanes }) => ({
    name,
    settings: Option.getOrElse(Record.get(lanes, name), () => defaults),
  }))

const find = Effect.fnUntraced(function* (
  name: string,
): Effect.fn.Return<Choice | undefined, InvalidInput, Config | CustomKinds> {
  const modelless = withoutModel.find((lane) => lane.name === name)
  if (modelless !== undefined) return modelless
  const { lanes } = yield* Config
  const kinds = {
    ...builtIn,
    ...Record.map(yield* CustomKinds, (kind) => Effect.succeed(PublicKind.toInternal(kind))),
  }
  const misconfigured = (problem: string) =>
    new InvalidInput({ reason: "config_invalid", lane: name, guidance: `lanes.${name}${problem}.` })

  if (!Record.has(lanes, name) && !Record.has(kinds, name)) {
    const known = new Set([
      ...Object.keys(kinds),
      ...Object.keys(lanes),
      ...withoutModel.map(({ name }) => name),
    ])
    return yield* usage(
      `There is no lane ${JSON.stringify(name)}. The lanes are: ${[...known].join(", ")}.`,
    )
  }
  const { settings } = yield* accountOf(name)
  if (settings.disabled) return undefined
  const kindName = settings.kind ?? name
  const kind = yield* yield* Effect.mapError(Record.get(kinds, kindName), () =>
    misconfigured(
      `.kind: "${kindName}" is not a kind that this version runs. Use: ${Object.keys(kinds).join(", ")}`,
    ),
  )
  // Ignoring one of these would send the prompt somewhere that the user did not mean.
  const foreign = (["base_url", "command"] as const).find(
    (key) => settings[key] !== undefined && !kind.takes.includes(key),
  )
  if (foreign !== undefined)
    return yield* misconfigured(`.${foreign} does not apply to a lane of kind ${kindName}`)
  if (settings.token_file !== undefined && kind.tokenFile === undefined) {
    return yield* misconfigured(`.token_file does not apply to a lane of kind ${kindName}`)
  }
  if (
    kind.takes.includes("command") &&
    (settings.command === undefined || settings.bin !== undefined)
  ) {
    return yield* misconfigured(
      ' needs a command, such as "command": ["ollama", "run", "qwen3"], and no bin',
    )
  }
  return { name, kind, settings }
})

/** The named lanes, or the configured default, without those that are disabled. */
export const choose = Effect.fnUntraced(function* (names: Names) {
  const named = Arr.dedupe(Arr.ensure(names ?? []))
  const wanted = named.length > 0 ? named : (yield* Config).default_lanes
  const lanes: ReadonlyArray<Choice> = (yield* Effect.forEach(wanted, find)).filter(
    Predicate.isNotUndefined,
  )
  if (Arr.isNonEmptyReadonlyArray(lanes)) return lanes
  return yield* new InvalidInput({
    reason: "config_invalid",
    guidance: `The configuration disables ${wanted.join(" and ")}. Enable a lane, or choose another with --lane.`,
  })
})

/** Like `choose`, for commands that need a program to run. */
export const chooseAgents = (names: Names) =>
  Effect.flatMap(choose(names), (choices) =>
    Effect.forEach(choices, (choice) =>
      isAgent(choice)
        ? Effect.succeed(choice)
        : usage(`The lane ${choice.name} runs no program: it serves only the wiki commands.`),
    ),
  )
