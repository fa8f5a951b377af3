// Delivers one alert to a URL or a command. Whoever has a webhook's URL can post to it, so nothing
// here shows more of one than its origin.
import * as Path from "node:path"
import { unescape as percentDecode } from "node:querystring"
import * as Arr from "effect/Array"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Durations from "../core/Durations.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import { asObject } from "../core/LooseJson.js"
import * as Redact from "../core/Redact.js"
import * as Secrets from "../core/Secrets.js"
import type { AlertSettings } from "../core/Settings.js"
import * as Subprocess from "../process/Subprocess.js"
import type { Alert } from "../state/AlertState.js"
import * as Formats from "./Formats.js"

/** `why` completes a sentence that starts with the sink's name. */
export class NotDelivered extends Data.TaggedError("NotDelivered")<{ readonly why: string }> {}

export interface Sink {
  /** It tells sinks apart in the stored state, and reveals nothing of them. */
  readonly id: string
  /** The origin of its URL, or the name of its program. */
  readonly name: string
  readonly format: Formats.Format | "command"
  readonly deliver: (alert: Alert) => Effect.Effect<void, NotDelivered, Host>
}

const limit = Duration.seconds(15)

/** An error's own text may quote the URL, so only its code is used. */
const unreachable = (error: unknown): NotDelivered => {
  const { code } = asObject(asObject(error).cause)
  return new NotDelivered({
    why: `cannot be reached${typeof code === "string" ? ` (${code})` : ""}`,
  })
}

const post = Effect.fnUntraced(
  function* (address: string, { headers, body }: Formats.Post) {
    // `fetch` refuses a URL that holds a password.
    const url = new URL(address)
    const login = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64")
    const authorization = (url.username || url.password) && { authorization: `Basic ${login}` }
    url.username = ""
    url.password = ""

    const { ok, status } = yield* Effect.tryPromise({
      try: async (signal) => {
        // A redirect would turn the post into a GET, which succeeds and delivers nothing.
        const options = { method: "POST", body, signal, redirect: "manual" } as const
        const response = await fetch(url, { ...options, headers: { ...headers, ...authorization } })
        await response.body?.cancel()
        return response
      },
      catch: unreachable,
    })
    if (!ok) return yield* new NotDelivered({ why: `answered with status ${status}` })
  },
  Effect.timeoutFail({
    duration: limit,
    onTimeout: () => new NotDelivered({ why: `did not answer in ${Durations.format(limit)}` }),
  }),
)

const runCommand = Effect.fnUntraced(function* (
  file: string,
  args: ReadonlyArray<string>,
  alert: Alert,
) {
  const { env, home } = yield* Host
  const stdin = `${JSON.stringify(alert)}\n`
  const request = {
    file,
    args,
    env,
    stdin,
    cwd: home,
    timeout: limit,
    grace: Duration.millis(100),
    killIfOrphaned: true,
  }
  const secrets = [...Secrets.ofEnvironment(env), ...args]
  const { code, signal, stderr } = yield* Effect.mapError(
    Subprocess.run(request),
    ({ how }) => new NotDelivered({ why: Redact.text(how, secrets) }),
  )
  if (code === 0) return
  const ending = code === null ? `was ended by ${signal}` : `exited with code ${code}`
  const lastLine = Redact.text(stderr.trim().split("\n").at(-1) ?? "", secrets).slice(-200)
  return yield* new NotDelivered({ why: lastLine === "" ? ending : `${ending}: ${lastLine}` })
})

const make = (settings: AlertSettings): Sink => {
  const { url = "", format = "json", command } = settings
  const id = Files.sha256(JSON.stringify([url, format, command])).slice(0, 16)
  if (command === undefined) {
    const deliver = (alert: Alert) => post(url, Formats.byName[format](alert))
    return { id, name: new URL(url).origin, format, deliver }
  }
  const [file, ...args] = command
  const name = Redact.program(Path.basename(file)).name
  return { id, name, format: "command", deliver: (alert) => runCommand(file, args, alert) }
}

/** A sink that is listed twice gets each alert once. */
export const makeAll = (alerts: ReadonlyArray<AlertSettings>): ReadonlyArray<Sink> =>
  Arr.dedupeWith(alerts.map(make), (a, b) => a.id === b.id)
