import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Decode from "./Decode.js"
import * as Durations from "./Durations.js"
import { InvalidInput } from "./Errors.js"
import { expand, Host, xdgFolder } from "./Host.js"
import * as Input from "./Input.js"

const optional = <S extends Schema.Schema.Any>(schema: S) => Schema.optionalWith(schema, { exact: true })
const orElse = <A, I>(schema: Schema.Schema<A, I>, fallback: A) =>
  Schema.optionalWith(schema, { exact: true, default: () => fallback })

const Text = Schema.NonEmptyString
const Argv = Schema.NonEmptyArray(Schema.String)

export const Count = Schema.Number.pipe(
  Schema.filter((count) => (Number.isSafeInteger(count) && count > 0) || "must be a whole number above zero"),
)

// A lane's name is also a file name in the state folder, and a word in the commands that we suggest.
const LaneName = Schema.String.pipe(
  Schema.pattern(/^[A-Za-z0-9][\w.-]{0,63}$/, {
    description: "a name of letters, digits, dots, dashes and underscores",
  }),
  Schema.filter((name) => name !== "extract" && name !== "unavailable", { description: "not a built-in lane's name" }),
)

export const LaneSettings = Schema.Struct({
  kind: optional(Text),
  disabled: orElse(Schema.Boolean, false),
  bin: optional(Text),
  model: optional(Text),
  token_file: optional(Text),
  concurrency: orElse(Count, 2),
  timeout: orElse(Durations.Positive, Duration.minutes(5)),
  canary_timeout: orElse(Durations.Positive, Duration.seconds(30)),
  grace: orElse(Durations.FromInput, Duration.seconds(5)),
  pass_env: orElse(Schema.Array(Text), []),
  env: orElse(Schema.Record({ key: Schema.String, value: Schema.String }), {}),
  base_url: optional(Text),
  command: optional(Argv),
}).annotations({ identifier: "an object of lane settings" })
export type LaneSettings = typeof LaneSettings.Type

const LoopSettings = Schema.Struct({
  redis_url: optional(Text),
  inngest_url: optional(Text),
  worker_url: optional(Text),
  worktree_root: optional(Text),
  min_functions: optional(Schema.NonNegativeInt),
  grace: optional(Durations.FromInput),
  stall_after: optional(Durations.Positive),
  stuck_after: optional(Durations.Positive),
  restart_command: optional(Argv),
}).annotations({ identifier: "an object of loop settings" })

const ConfigFile = Schema.Struct({
  $schema: optional(Text),
  version: optional(Schema.Literal(1)),
  default_lanes: orElse(Schema.NonEmptyArray(Text).annotations({ identifier: "a list of lane names" }), ["agy"]),
  lanes: orElse(Schema.Record({ key: LaneName, value: LaneSettings }), {}),
  loop: optional(LoopSettings),
}).annotations({ identifier: "a configuration object" })

/** The configuration as it is written. */
export type ConfigInput = typeof ConfigFile.Encoded

const invalid = (guidance: string) => new InvalidInput({ reason: "config_invalid", guidance })

const decode = Effect.fnUntraced(function* (input: unknown, origin: string, folder: string) {
  const host = yield* Host
  const config = yield* Either.mapLeft(Decode.strictly(ConfigFile)(input), (why) => invalid(`${origin}: ${why}`))
  const lanes = Record.map(config.lanes, (lane) => ({
    ...lane,
    // A bare name stays one, to be looked up on PATH.
    ...(lane.bin?.includes("/") && { bin: expand(host, lane.bin, folder) }),
    ...(lane.token_file && { token_file: expand(host, lane.token_file, folder) }),
  }))
  return { ...config, lanes }
})

const read = Effect.fnUntraced(function* (path: string) {
  const text = yield* Effect.mapError(Input.fromFile(path), (error) => invalid(error.guidance))
  const input = yield* Either.mapLeft(
    Schema.decodeEither(Schema.parseJson())(text.trim() === "" ? "{}" : text),
    (error) => invalid(`${path} is not valid JSON: ${Decode.explain(error)}`),
  )
  return yield* decode(input, path, Path.dirname(path))
})

// The configuration names programs to run, so the working folder is never searched for one.
const load = Effect.fnUntraced(function* (source: string | ConfigInput | undefined) {
  const host = yield* Host
  const named = source ?? (host.env.LANEKEEPER_CONFIG || undefined)
  if (typeof named === "string") return yield* read(expand(host, named))
  if (named !== undefined) return yield* decode(named, "config", host.cwd)
  const usual = Path.join(xdgFolder(host, "XDG_CONFIG_HOME", ".config"), "config.json")
  const exists = yield* Effect.orElseSucceed((yield* FileSystem).exists(usual), () => true)
  return yield* exists ? read(usual) : decode({}, usual, host.cwd)
})

export class Config extends Context.Tag("lanekeeper/Config")<Config, typeof ConfigFile.Type>() {
  /** From the given file or value, else from `LANEKEEPER_CONFIG`, else from the usual place. */
  static readonly layer = (source?: string | ConfigInput) => Layer.effect(Config, load(source))
}
