// The settings of the loop commands. Each comes from `loop` in the configuration, else from the
// environment, else from its default.
import { isIPv6 } from "node:net"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Config } from "../core/Config.js"
import { InvalidInput } from "../core/Errors.js"
import { type Environment, Host } from "../core/Host.js"

/** The settings that a diagnosis depends on. */
export interface Limits {
  /** A worker with fewer functions than this is unhealthy. */
  readonly minFunctions: number
  /** A loop that was active this recently counts as running. */
  readonly graceMillis: number
  /** A process that has changed nothing for this long is hung. */
  readonly stuckMillis: number
  /** The watchdog acts on a loop that has not advanced for this long. */
  readonly stallMillis: number
}

/** A URL, and the name of the setting or variable that an error should point to. */
interface NamedUrl {
  readonly value: string
  readonly name: string
}

interface Values extends Limits {
  readonly redisUrl: NamedUrl
  readonly inngestUrl: URL
  readonly workerUrl: URL
  readonly eventKey: string | undefined
  readonly signingKey: string | undefined
  readonly worktreeRoot: string
  readonly restartCommand: readonly [string, ...ReadonlyArray<string>] | undefined
}

const urlSources = {
  redis_url: { variable: "REDIS_URL", fallback: "" },
  inngest_url: { variable: "INNGEST_URL", fallback: "http://localhost:8288" },
  worker_url: { variable: "INNGEST_WORKER_URL", fallback: "http://localhost:3111" },
}

const invalid = (guidance: string) => new InvalidInput({ reason: "config_invalid", guidance })

const readVariable = (env: Environment, name: string) => env[name]?.trim() || undefined

const readKey = (
  env: Environment,
  name: string,
): Effect.Effect<string | undefined, InvalidInput> => {
  const key = readVariable(env, name)
  if (key === undefined || /^[!-~]*$/.test(key)) return Effect.succeed(key)
  return invalid(`${name} holds a space, or a character that no key has.`)
}

const parseHttpUrl = ({ value, name }: NamedUrl): Effect.Effect<URL, InvalidInput> =>
  /^https?:\/\/[^@/]+(\/|$)/.test(value) && URL.canParse(value)
    ? Effect.succeed(new URL(value))
    : invalid(`${name} must be an http:// or https:// URL, with no user or password.`)

/** Kubernetes sets `REDIS_PORT` to a URL such as `tcp://HOST:6379` for a service named redis. */
const redisFromParts = (env: Environment): Effect.Effect<string, InvalidInput> => {
  const host = readVariable(env, "REDIS_HOST") ?? "localhost"
  const port = readVariable(env, "REDIS_PORT")?.replace(/^tcp:\/\/.*:/, "") ?? "6379"
  if (!/^[1-9]\d*$/.test(port) || Number(port) > 65_535) {
    return invalid("REDIS_PORT must be a port's number.")
  }
  if (isIPv6(host)) return Effect.succeed(`redis://[${host}]:${port}`)
  if (/^[\w.-]+$/.test(host)) return Effect.succeed(`redis://${host}:${port}`)
  return invalid("REDIS_HOST must be a host's name or address alone. For more, set REDIS_URL.")
}

/** These need no server's address, so a loop in a folder is diagnosed whatever the others hold. */
export const limits: Effect.Effect<Limits, never, Config> = Effect.map(Config, ({ loop = {} }) => ({
  minFunctions: loop.min_functions ?? 19,
  graceMillis: Duration.toMillis(loop.grace ?? "2 minutes"),
  stallMillis: Duration.toMillis(loop.stall_after ?? "10 minutes"),
  stuckMillis: Duration.toMillis(loop.stuck_after ?? "25 minutes"),
}))

const readSettings: Effect.Effect<Values, InvalidInput, Host | Config> = Effect.gen(function* () {
  const { env } = yield* Host
  const config = yield* Config
  const configured = config.loop ?? {}

  const chooseUrl = (key: keyof typeof urlSources): NamedUrl => {
    const { variable, fallback } = urlSources[key]
    const fromEnvironment = readVariable(env, variable)
    if (configured[key] === undefined && fromEnvironment !== undefined) {
      return { value: fromEnvironment, name: variable }
    }
    return { value: configured[key] ?? fallback, name: `loop.${key}` }
  }

  const workerUrl = yield* parseHttpUrl(chooseUrl("worker_url"))
  if (workerUrl.pathname === "/") workerUrl.pathname = "/api/inngest"
  const inngestUrl = yield* parseHttpUrl(chooseUrl("inngest_url"))
  const eventKey = yield* readKey(env, "INNGEST_EVENT_KEY")
  const signingKey = yield* readKey(env, "INNGEST_SIGNING_KEY")
  const namedRedis = chooseUrl("redis_url")
  const redisUrl = namedRedis.value
    ? namedRedis
    : { value: yield* redisFromParts(env), name: "REDIS_HOST" }

  return {
    ...(yield* limits),
    redisUrl,
    inngestUrl,
    workerUrl,
    eventKey,
    signingKey,
    worktreeRoot: configured.worktree_root ?? "/tmp/agent-loop",
    restartCommand: configured.restart_command,
  }
})

export class LoopSettings extends Context.Tag("lanekeeper/LoopSettings")<LoopSettings, Values>() {
  static readonly layer: Layer.Layer<LoopSettings, InvalidInput, Host | Config> = Layer.effect(
    LoopSettings,
    readSettings,
  )
}
