// The small values that lanekeeper remembers between runs, each kind in a store of its own.
import * as Path from "node:path"
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Quota from "../core/Quota.js"
import { StateFolder } from "./StateFolder.js"

/** Values by key. */
export interface Store<A> {
  readonly get: (key: string) => Effect.Effect<Option.Option<A>, ResourceFailed>
  readonly set: (key: string, value: A) => Effect.Effect<void, ResourceFailed>
  readonly remove: (key: string) => Effect.Effect<void, ResourceFailed>
}

const formatVersion = 1

/** How a store writes its values: as JSON with the format's version. */
export interface Codec<A> {
  /** `place` tells a person where the text was. */
  readonly parse: (place: string) => (text: string) => Effect.Effect<A, ResourceFailed>
  readonly format: (value: A) => string
}

const damaged = (place: string) =>
  new ResourceFailed({
    reason: "state_unavailable",
    guidance: `${place} is damaged, or from a newer lanekeeper. Upgrade lanekeeper, or delete it.`,
  })

export const codecOf = <A, I extends object>(schema: Schema.Schema<A, I>): Codec<A> => {
  const decode = Decode.json(
    Schema.extend(Schema.Struct({ v: Schema.Literal(formatVersion) }), schema),
  )
  return {
    parse: (place) => (text) => Effect.mapError(decode(text), () => damaged(place)),
    format: (value) => Files.toLines([{ v: formatVersion, ...Schema.encodeSync(schema)(value) }]),
  }
}

/**
 * Each key has its own JSON file, so processes that write different keys never lose each other's.
 */
export const inFiles = Effect.fnUntraced(function* <A, I extends object>(
  folder: string,
  schema: Schema.Schema<A, I>,
): Effect.fn.Return<Store<A>, never, StateFolder> {
  const state = yield* StateFolder
  const fileOf = (key: string) => `${folder}/${key}.json`
  const { parse, format } = codecOf(schema)

  return {
    get: (key) =>
      state.use(fileOf(key), (path, fs) =>
        Files.ifPresent(fs.readFileString(path)).pipe(
          Effect.flatMap(Effect.transposeMapOption(parse(path))),
        ),
      ),
    set: (key, value) => state.use(fileOf(key), (path) => Files.replace(path, format(value))),
    remove: (key) => state.use(fileOf(key), (path, fs) => fs.remove(path, { force: true })),
  }
})

const Cooldown = Schema.Struct({ until: Schema.Date })
export type Cooldown = typeof Cooldown.Type

/** A cooldown stays stored after it has ended. */
export const isRunningAt =
  (now: number) =>
  ({ until }: Cooldown): boolean =>
    until.getTime() > now

const ModelCooldown = Schema.Struct({
  /** It is null for the model that the lane's program chooses when none is named. */
  model: Schema.NullOr(Schema.String),
  until: Schema.Date,
})
export type ModelCooldown = typeof ModelCooldown.Type

/** The cooldowns that stop one model of a lane and leave its others free. */
export interface ModelCooldowns {
  /** Gives all of the lane's, in any order. Some may have ended. */
  readonly list: (lane: string) => Effect.Effect<ReadonlyArray<ModelCooldown>, ResourceFailed>
  readonly set: (lane: string, cooldown: ModelCooldown) => Effect.Effect<void, ResourceFailed>
  readonly remove: (lane: string, model: string | null) => Effect.Effect<void, ResourceFailed>
}

const modelCooldownsInFiles: Effect.Effect<ModelCooldowns, never, StateFolder> = Effect.gen(
  function* () {
    const folder = "model_cooldowns"
    const state = yield* StateFolder
    const store = yield* inFiles(folder, ModelCooldown)
    // A model's name is the user's text, so only its hash goes into a path.
    const keyOf = (lane: string, model: string | null) =>
      `${lane}/${model === null ? "default" : Files.sha256(model)}`

    const list = Effect.fnUntraced(function* (lane: string) {
      const names = yield* state.use(`${folder}/${lane}`, (path, fs) =>
        Effect.map(Files.ifPresent(fs.readDirectory(path)), Option.getOrElse(Arr.empty<string>)),
      )
      const files = names.filter((name) => name.endsWith(".json"))
      const keys = files.map((name) => `${lane}/${Path.basename(name, ".json")}`)
      return Arr.getSomes(yield* Effect.forEach(keys, store.get))
    })

    return {
      list,
      set: (lane, cooldown) => store.set(keyOf(lane, cooldown.model), cooldown),
      remove: (lane, model) => store.remove(keyOf(lane, model)),
    }
  },
)

/** When each lane's spent quota resets, by the lane's name. */
export class Cooldowns extends Context.Tag("lanekeeper/Cooldowns")<
  Cooldowns,
  Store<Cooldown> & {
    /** In a store that lacks this, the spent quota of one model cools its whole lane. */
    readonly models?: ModelCooldowns
  }
>() {
  static readonly layer: Layer.Layer<Cooldowns, never, StateFolder> = Layer.effect(
    Cooldowns,
    Effect.zipWith(inFiles("cooldowns", Cooldown), modelCooldownsInFiles, (lanes, models) => ({
      ...lanes,
      models,
    })),
  )
}

const Pin = Schema.Struct({ version: Schema.String, sha256: Schema.String })
export type Pin = typeof Pin.Type

/** The one binary that each lane may run, by the lane's name. */
export class Pins extends Context.Tag("lanekeeper/Pins")<Pins, Store<Pin>>() {
  static readonly layer: Layer.Layer<Pins, never, StateFolder> = Layer.effect(
    Pins,
    inFiles("pins", Pin),
  )
}

const KnownBinary = Schema.Struct({
  /** The entry holds only while the file still has this identity. */
  identity: Schema.String,
  version: Schema.String,
  sha256: Schema.String,
  /** The models that the program lists. */
  catalog: Schema.optional(Schema.String),
  features: Schema.optional(Schema.String),
})
export type KnownBinary = typeof KnownBinary.Type

/** A cache of what each binary said about itself, by a hash of its path. */
export class KnownBinaries extends Context.Tag("lanekeeper/KnownBinaries")<
  KnownBinaries,
  Store<KnownBinary>
>() {
  static readonly layer: Layer.Layer<KnownBinaries, never, StateFolder> = Layer.effect(
    KnownBinaries,
    inFiles("binaries", KnownBinary),
  )
}

const ModelList = Schema.Struct({
  /** A hash of the binary and the credential that the list was fetched with. */
  fetched_with: Schema.String,
  fetched_at: Schema.Date,
  /** The models, without their tools. */
  catalog: Schema.String,
})
export type ModelList = typeof ModelList.Type

/** A cache of the models that each lane's account has, by the lane's name. */
export class AccountModels extends Context.Tag("lanekeeper/AccountModels")<
  AccountModels,
  Store<ModelList>
>() {
  static readonly layer: Layer.Layer<AccountModels, never, StateFolder> = Layer.effect(
    AccountModels,
    inFiles("models", ModelList),
  )
}

export const KnownQuota = Schema.Struct({
  /** It is absent, with its time, if no query has succeeded yet. */
  reading: Schema.optional(Quota.Reading),
  read_at: Schema.optional(Schema.Date),
  /** When the last query failed, unless one has succeeded since. */
  failed_at: Schema.optional(Schema.Date),
  /** The runs that have started since the reading, and how many may before the next one. */
  runs: Schema.Number,
  runs_allowed: Schema.Number,
})
export type KnownQuota = typeof KnownQuota.Type

/** A cache of what is left of each lane's quota, by the lane's name. */
export class Quotas extends Context.Tag("lanekeeper/Quotas")<Quotas, Store<KnownQuota>>() {
  static readonly layer: Layer.Layer<Quotas, never, StateFolder> = Layer.effect(
    Quotas,
    inFiles("quota", KnownQuota),
  )
}

const RefusedToken = Schema.Struct({ sha256: Schema.String })

/** A hash of the token file with which each lane was last signed out, by the lane's name. */
export class RefusedTokens extends Context.Tag("lanekeeper/RefusedTokens")<
  RefusedTokens,
  Store<typeof RefusedToken.Type>
>() {
  static readonly layer: Layer.Layer<RefusedTokens, never, StateFolder> = Layer.effect(
    RefusedTokens,
    inFiles("refused_tokens", RefusedToken),
  )
}

const Refusal = Schema.Struct({ at: Schema.Date })

/** When each lane's server last refused our short system prompt, by the lane's name. */
export class ShortPromptRefusals extends Context.Tag("lanekeeper/ShortPromptRefusals")<
  ShortPromptRefusals,
  Store<typeof Refusal.Type>
>() {
  static readonly layer: Layer.Layer<ShortPromptRefusals, never, StateFolder> = Layer.effect(
    ShortPromptRefusals,
    inFiles("short_prompt_refused", Refusal),
  )
}
