// Turns the names of lanes into lanes. It finds each one's kind among the built-in kinds and the
// caller's own, and checks that the lane's settings suit that kind.
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { Config } from "../core/Config.js"
import { InvalidInput, usage } from "../core/Errors.js"
import { LaneSettings } from "../core/Settings.js"
import type { Account, Kind, Lane } from "./Lane.js"
import * as Programs from "./Programs.js"
import * as PublicKind from "./PublicKind.js"

type Kinds = Record.ReadonlyRecord<string, PublicKind.Kind>

/** A library caller's own kinds, by name. Each is also a lane of that name. */
export class CustomKinds extends Context.Tag("lanekeeper/CustomKinds")<CustomKinds, Kinds>() {
  static readonly layerWith = (kinds: Kinds): Layer.Layer<CustomKinds> =>
    Layer.succeed(CustomKinds, kinds)

  static readonly layer: Layer.Layer<CustomKinds> = CustomKinds.layerWith({})
}

/** The wiki's lanes that use no model. One takes a page's opening, and one gives no summary. */
const lanesWithoutModel = [{ name: "extract" }, { name: "unavailable" }] as const
export type LaneWithoutModel = (typeof lanesWithoutModel)[number]

export type Choice = Lane | LaneWithoutModel

export const isAgent = (choice: Choice): choice is Lane => "kind" in choice

/** One lane's name, or several in fallback order. */
export type Names = string | ReadonlyArray<string> | undefined

const defaultSettings = Schema.decodeSync(LaneSettings)({})

export const unconfigured = (name: string): Account => ({ name, settings: defaultSettings })

/** The configured lane of that name, of whatever kind, or else one with the default settings. */
export const accountOf = (name: string): Effect.Effect<Account, never, Config> =>
  Effect.map(Config, ({ lanes }) => ({
    name,
    settings: Option.getOrElse(Record.get(lanes, name), () => defaultSettings),
  }))

type KindLoaders = Record.ReadonlyRecord<string, Effect.Effect<Kind>>

/** Every kind, by name. A built-in one is imported only when a lane of that kind is chosen. */
const kindLoaders: Effect.Effect<KindLoaders, never, CustomKinds> = Effect.map(
  CustomKinds,
  (custom) => ({
    ...Record.map(Programs.factsByKind, (facts) => Effect.promise(facts.load)),
    ...Record.map(custom, (kind) => Effect.succeed(PublicKind.toInternal(kind))),
  }),
)

/** The names of the kinds and of the configured lanes. */
export const knownNames: Effect.Effect<
  ReadonlyArray<string>,
  never,
  Config | CustomKinds
> = Effect.zipWith(kindLoaders, Config, (loaders, { lanes }) =>
  Record.keys({ ...loaders, ...lanes }),
)

const unknownLane = (name: string, known: ReadonlyArray<string>): InvalidInput => {
  const names = Arr.dedupe([...known, ...lanesWithoutModel.map((lane) => lane.name)])
  return usage(`There is no lane ${JSON.stringify(name)}. The lanes are: ${names.join(", ")}.`)
}

/** `problem` continues a sentence that begins with the lane's place in the configuration. */
const misconfigured = (name: string, problem: string): InvalidInput =>
  new InvalidInput({ reason: "config_invalid", lane: name, guidance: `lanes.${name}${problem}.` })

/** To ignore a setting that the kind cannot use would send the prompt to the wrong place. */
const findUnusableSetting = ({ kind, settings }: Lane): string | undefined => {
  for (const key of ["base_url", "command"] as const) {
    if (settings[key] !== undefined && !kind.takes.includes(key)) return key
  }
  if (settings.token_file !== undefined && kind.tokenFile === undefined) return "token_file"
  return undefined
}

const checkSettings = (lane: Lane, kindName: string): Effect.Effect<void, InvalidInput> => {
  const { name, kind, settings } = lane
  const unusable = findUnusableSetting(lane)
  if (unusable !== undefined) {
    return misconfigured(name, `.${unusable} does not apply to a lane of kind ${kindName}`)
  }
  const hasOnlyCommand = settings.command !== undefined && settings.bin === undefined
  if (kind.takes.includes("command") && !hasOnlyCommand) {
    const example = '"command": ["ollama", "run", "qwen3"]'
    return misconfigured(name, ` needs a command, such as ${example}, and no bin`)
  }
  return Effect.void
}

/** The account as a lane, or `None` if its kind is not known. */
export const withKind = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<Option.Option<Lane>, InvalidInput, CustomKinds> {
  const kindName = account.settings.kind ?? account.name
  const loader = Record.get(yield* kindLoaders, kindName)
  if (Option.isNone(loader)) return Option.none()
  const lane: Lane = { ...account, kind: yield* loader.value }
  yield* checkSettings(lane, kindName)
  return Option.some(lane)
})

/** The lane of that name, or `None` if the configuration disables it. */
const findEnabled = Effect.fnUntraced(function* (
  name: string,
): Effect.fn.Return<Option.Option<Choice>, InvalidInput, Config | CustomKinds> {
  const withoutModel = lanesWithoutModel.find((lane) => lane.name === name)
  if (withoutModel !== undefined) return Option.some(withoutModel)

  const known = yield* knownNames
  if (!known.includes(name)) return yield* unknownLane(name, known)

  const account = yield* accountOf(name)
  if (account.settings.disabled) return Option.none()

  const lane = yield* withKind(account)
  if (Option.isSome(lane)) return lane
  const kindNames = Record.keys(yield* kindLoaders)
  const problem = `.kind: "${account.settings.kind ?? name}" is not a kind that this version runs`
  return yield* misconfigured(name, `${problem}. Use: ${kindNames.join(", ")}`)
})

export const allDisabled = (names: ReadonlyArray<string>): InvalidInput =>
  new InvalidInput({
    reason: "config_invalid",
    guidance: `The configuration disables ${names.join(" and ")}. Enable a lane, or choose another with --lane.`,
  })

/** The named lanes, or else the configured default ones, without those that are disabled. */
export const choose = Effect.fnUntraced(function* (
  names: Names,
): Effect.fn.Return<Arr.NonEmptyReadonlyArray<Choice>, InvalidInput, Config | CustomKinds> {
  const config = yield* Config
  const named = Arr.dedupe(Arr.ensure(names ?? []))
  const wanted: ReadonlyArray<string> = named.length > 0 ? named : config.default_lanes
  const found = yield* Effect.forEach(wanted, findEnabled)
  const enabled = Arr.getSomes(found)
  return Arr.isNonEmptyArray(enabled) ? enabled : yield* allDisabled(wanted)
})

const requireAgent = (choice: Choice): Effect.Effect<Lane, InvalidInput> =>
  isAgent(choice)
    ? Effect.succeed(choice)
    : usage(`The lane ${choice.name} runs no program: it serves only the wiki commands.`)

/** This is `choose` for the commands that need a program to run. */
export const chooseAgents = (
  names: Names,
): Effect.Effect<Arr.NonEmptyArray<Lane>, InvalidInput, Config | CustomKinds> =>
  Effect.flatMap(choose(names), (choices) => Effect.forEach(choices, requireAgent))
