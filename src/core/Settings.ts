// The schema of the configuration. Its descriptions reach editors through the JSON Schema.
import * as Duration from "effect/Duration"
import { identity } from "effect/Function"
import * as Schema from "effect/Schema"
import * as Durations from "./Durations.js"

// With `Schema.optional`, the JSON Schema would lose the description beside keys that have
// defaults.
const optional = <A, I>(schema: Schema.Schema<A, I>, description: string) =>
  Schema.optionalToOptional(schema, Schema.typeSchema(schema), {
    decode: identity,
    encode: identity,
  }).annotations({
    description,
  })

const orElse = <A, I>(schema: Schema.Schema<A, I>, fallback: A, description: string) =>
  Schema.optionalWith(schema, { exact: true, default: () => fallback }).annotations({
    description,
    default: fallback,
  })

// A pasted value often ends in a space.
const Text = Schema.compose(Schema.Trim, Schema.NonEmptyString).annotations({
  jsonSchema: { type: "string", pattern: "\\S" },
})

const Argv = Schema.NonEmptyArray(Schema.String)
  .annotations({ title: "a list of a program and its arguments" })
  .pipe(
    Schema.filter(([program]) => {
      if (program === "") return "must start with a program"
      // A program's name is printed in errors, and a URL may hold a secret.
      return (
        !program.includes("://") ||
        "must have the program and each argument as strings of their own"
      )
    }),
  )

const HttpUrl = Schema.String.pipe(
  Schema.filter(
    (url) =>
      (/^https?:\/\//.test(url) && URL.canParse(url)) || "must be an http:// or https:// URL",
    {
      jsonSchema: { pattern: "^https?://" },
    },
  ),
)

export const Count = Schema.Number.pipe(
  Schema.filter(
    (count) => (Number.isSafeInteger(count) && count > 0) || "must be a whole number above zero",
    {
      jsonSchema: { type: "integer", minimum: 1 },
    },
  ),
)

// A lane's name is also a file name in the state folder, and a word in the commands that we
// suggest.
export const LaneName = Schema.String.pipe(
  Schema.pattern(/^(?!(?:extract|unavailable)$)[A-Za-z0-9][\w.-]{0,63}$/, {
    description:
      "a name of letters, digits, dots, dashes and underscores, other than extract and unavailable",
  }),
)

const sharePattern = /^\s*\d{1,2}(?:\.\d+)?\s*%\s*$/

/** A share such as `20%`, which is decoded to 0.2. */
const Share = Schema.transform(
  Schema.String.annotations({ title: 'a share such as "20%"' }).pipe(
    Schema.filter(
      (text) => sharePattern.test(text) || 'must be a share below 100%, such as "20%"',
      {
        jsonSchema: { pattern: sharePattern.source },
      },
    ),
  ),
  Schema.Number,
  { decode: (text) => Number.parseFloat(text) / 100, encode: (share) => `${share * 100}%` },
)

export const LaneSettings = Schema.Struct({
  kind: optional(
    LaneName,
    "A built-in kind, or one of the library's `kinds`. The default is the lane's name.",
  ),
  disabled: orElse(Schema.Boolean, false, "Retires the lane"),
  bin: optional(Text, "The program. The default is looked up on PATH."),
  model: optional(Text, "The model, unless --model is given"),
  token_file: optional(Text, "The credential file to check and link"),
  concurrency: orElse(Count, 2, "Runs at once, across all processes that share the state"),
  slot_wait: orElse(
    Durations.Setting,
    Duration.zero,
    "How long to wait for a slot before the lane counts as busy, and the next one is tried",
  ),
  reserve: optional(
    Share,
    "With less than this share of its quota left, the lane waits for the reset",
  ),
  billing: optional(
    Schema.Literal("subscription"),
    "Withholds stray API keys, and stops the lane when its use would be paid for",
  ),
  timeout: orElse(Durations.PositiveSetting, Duration.minutes(5), "For one answer"),
  canary_timeout: orElse(
    Durations.PositiveSetting,
    Duration.seconds(30),
    "For the first sign of life",
  ),
  retry_budget: orElse(
    Durations.Setting,
    Duration.seconds(20),
    "How long the program may retry a passing failure",
  ),
  grace: orElse(Durations.Setting, Duration.seconds(5), "Between SIGTERM and SIGKILL"),
  pass_env: orElse(Schema.Array(Text), [], "Names of variables to pass on"),
  env: orElse(Schema.Record({ key: Schema.String, value: Schema.String }), {}, "Variables to set"),
  base_url: optional(HttpUrl, "The origin of a server that stands in for the vendor's"),
  command: optional(Argv, "For the kind command: the program and its arguments"),
}).annotations({ title: "an object of lane settings" })
export type LaneSettings = typeof LaneSettings.Type

const LoopSettings = Schema.Struct({
  redis_url: optional(Text, "The loops' Redis"),
  inngest_url: optional(Text, "The Inngest server"),
  worker_url: optional(Text, "The worker's Inngest endpoint"),
  worktree_root: optional(Text, "The folder of the loops' worktrees"),
  min_functions: optional(Schema.NonNegativeInt, "A worker with fewer functions is unhealthy"),
  grace: optional(Durations.Setting, "A loop with activity this recent is running"),
  stall_after: optional(
    Durations.PositiveSetting,
    "The watchdog acts on a loop that has not advanced this long",
  ),
  stuck_after: optional(
    Durations.PositiveSetting,
    "A process that changes nothing this long is hung",
  ),
  restart_command: optional(Argv, "Restarts the worker: the program and its arguments"),
}).annotations({ title: "an object of loop settings" })

const AlertSettings = Schema.Struct({
  url: optional(Schema.compose(Schema.Trim, HttpUrl), "Where each alert is posted"),
  format: optional(
    Schema.Literal("json", "slack", "discord", "ntfy").annotations({
      message: () => ({ message: 'must be "json", "slack", "discord" or "ntfy"', override: true }),
    }),
    "For a url. The default is json.",
  ),
  command: optional(Argv, "A program and its arguments. It gets each alert as JSON on stdin."),
})
  .annotations({ title: "an object with a url or a command" })
  .pipe(
    Schema.filter(({ url, format, command }) => {
      if ((url === undefined) === (command === undefined)) return "must have either url or command"
      return command === undefined || format === undefined || "has a format, which only a url takes"
    }),
  )
export type AlertSettings = typeof AlertSettings.Type

// A shorter lease would lapse in any pause of a busy machine.
const Lease = Durations.Setting.pipe(
  Schema.greaterThanOrEqualToDuration(Duration.seconds(1), {
    message: () => "must be at least 1s",
  }),
)

export const Settings = Schema.Struct({
  $schema: optional(Text, "Where an editor finds this schema"),
  version: optional(Schema.Literal(1), "The format's version"),
  default_lanes: orElse(
    Schema.NonEmptyArray(Text).annotations({ title: "a list of lane names" }),
    ["agy"],
    "The fallback order without --lane",
  ),
  lanes: orElse(
    Schema.Record({ key: LaneName, value: LaneSettings }),
    {},
    "Each lane's settings, by its name",
  ),
  slot_lease: orElse(
    Lease,
    Duration.seconds(30),
    "With LANEKEEPER_STATE_URL: how long a dead worker keeps its slot",
  ),
  alerts: orElse(
    Schema.Array(AlertSettings).annotations({ title: "a list of sinks" }),
    [],
    "Who is told when a lane breaks or recovers",
  ),
  loop: optional(LoopSettings, "For the loop commands"),
}).annotations({ title: "a configuration object" })
