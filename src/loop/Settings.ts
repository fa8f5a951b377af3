import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { Config } from "../core/Config.js"
import { InvalidInput } from "../core/Errors.js"
import { Host } from "../core/Host.js"

const invalid = (guidance: string) => new InvalidInput({ reason: "config_invalid", guidance })

interface Setting {
  readonly value: string
  /** Where the user gave it, or would. */
  readonly name: string
}

const httpUrl = ({ value, name }: Setting): Effect.Effect<URL, InvalidInput> =>
  /^https?:\/\/[^@/]+(\/|$)/.test(value) && URL.canParse(value)
    ? Effect.succeed(new URL(value))
    : invalid(`${name} must be an http:// or https:// URL, with no user or password.`)

const make = Effect.gen(function* () {
  const host = yield* Host
  const file = (yield* Config).loop ?? {}
  const variable = (name: string) => host.env[name]?.trim() || undefined
  const setting = (
    key: "redis_url" | "inngest_url" | "worker_url",
    name: string,
    fallback: string,
  ): Setting => {
    const value = file[key] === undefined ? variable(name) : undefined
    return value === undefined
      ? { value: file[key] ?? fallback, name: `loop.${key}` }
      : { value, name }
  }
  const key = (name: string): Effect.Effect<string | undefined, InvalidInput> =>
    /^[!-~]*$/.test(variable(name) ?? "")
      ? Effect.succeed(variable(name))
      : invalid(`${name} holds a space, or a character that no key has.`)

  const workerUrl = yield* httpUrl(
    setting("worker_url", "INNGEST_WORKER_URL", "http://localhost:3111"),
  )
  if (workerUrl.pathname === "/") workerUrl.pathname = "/api/inngest"

  return {
    redis: setting("redis_url", "REDIS_URL", "redis://localhost:6379"),
    inngestUrl: yield* httpUrl(setting("inngest_url", "INNGEST_URL", "http://localhost:8288")),
    workerUrl,
    eventKey: yield* key("INNGEST_EVENT_KEY"),
    signingKey: yield* key("INNGEST_SIGNING_KEY"),
    root: file.worktree_root ?? "/tmp/agent-loop",
    restartCommand: file.restart_command,
    minFunctions: file.min_functions ?? 19,
    graceMillis: Duration.toMillis(file.grace ?? "2 minutes"),
    stallMillis: Duration.toMillis(file.stall_after ?? "10 minutes"),
    stuckMillis: Duration.toMillis(file.stuck_after ?? "25 minutes"),
  }
})

/** The `loop` settings: the file's, else the environment's, else the defaults. */
export class Settings extends Effect.Service<Settings>()("lanekeeper/loop/Settings", {
  effect: make,
}) {}

export type Limits = Pick<Settings, "minFunctions" | "graceMillis" | "stuckMillis">
