import { createHmac } from "node:crypto"
import * as Request from "@effect/platform/HttpClientRequest"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { type Answer, Http, type NoAnswer } from "./Http.js"
import { Settings } from "./Settings.js"
import type { Seen, WorkerState } from "./Snapshot.js"

const decodeCount = Decode.json(Schema.Struct({ function_count: Schema.NonNegativeInt }))

const signature = (key: string, millis: number) => {
  const seconds = String(Math.floor(millis / 1000))
  const hmac = createHmac("sha256", key.replace(/^signkey-\w+-/, "")).update(seconds)
  return `t=${seconds}&s=${hmac.digest("hex")}`
}

const make = Effect.gen(function* () {
  const { workerUrl, signingKey } = yield* Settings
  const http = yield* Http
  const worker = `The worker at ${workerUrl.host}`

  // A name that does not resolve, or a certificate that is not trusted, says nothing about the worker.
  const unanswered = ({ code, why }: NoAnswer): Seen<WorkerState> => {
    if (code === "timeout") return Either.right({ state: "silent", why: `${worker} gave ${why}` })
    return code === "ECONNREFUSED" || code === "ECONNRESET"
      ? Either.right({ state: "down", why: `${worker} is down (${why})` })
      : Either.left(`${worker} cannot be asked (${why})`)
  }
  const answered = ({ status, text }: Answer): Seen<WorkerState> => {
    const count = decodeCount(text)
    if (status >= 500)
      return Either.right({ state: "down", why: `${worker} is failing (HTTP ${status})` })
    if (status === 200 && Option.isSome(count))
      return Either.right({ state: "up", functions: count.value.function_count })
    const advice =
      status === 401
        ? `${signingKey ? "check" : "set"} INNGEST_SIGNING_KEY`
        : "check loop.worker_url"
    return Either.left(`${worker} does not say its function_count (HTTP ${status}): ${advice}`)
  }

  return {
    state: Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const headers =
        signingKey === undefined ? {} : { "x-inngest-signature": signature(signingKey, now) }
      return Effect.match(http.send(Request.get(workerUrl, { headers })), {
        onFailure: unanswered,
        onSuccess: answered,
      })
    }),
    /** Has it tell Inngest of its functions, and says whether it did. */
    register: Effect.match(http.send(Request.put(workerUrl)), {
      onFailure: () => false,
      onSuccess: ({ status }) => status === 200,
    }),
  }
})

/** The process that hosts the loop's functions. */
export class Worker extends Effect.Service<Worker>()("lanekeeper/loop/Worker", { effect: make }) {}
