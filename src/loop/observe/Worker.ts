// The worker, which is the process that hosts the Inngest functions of every joelclaw loop.
import { createHmac } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as Events from "../Events.js"
import { LoopSettings } from "../LoopSettings.js"
import { Http, type RequestFailed, type Response } from "./Http.js"
import type { Registered } from "./Inngest.js"
import { type Observation, Unreadable } from "./Observation.js"

export type WorkerState =
  /** `missing` has the loop's stages that Inngest cannot run, if Inngest has said which it can. */
  | { readonly state: "up"; readonly functions: number; readonly missing?: ReadonlyArray<string> }
  /** An `unresponsive` worker accepts no work either, but it may be alive and busy. */
  | { readonly state: "down" | "unresponsive"; readonly detail: string }

/** The worker gives only a count, so the names of its functions have to come from Inngest. */
export const withMissing = (state: WorkerState, known: Registered | undefined): WorkerState => {
  if (state.state !== "up" || known === undefined) return state
  const present = new Set(known.functions.map(Events.loopFunctionIn))
  return { ...state, missing: Events.stageFunctions.filter((name) => !present.has(name)) }
}

interface WorkerClient {
  readonly state: Effect.Effect<WorkerState, Unreadable>
  /** Asks the worker to register its functions with Inngest, and says whether it did. */
  readonly register: Effect.Effect<boolean>
}

const decodeInfo = Decode.json(Schema.Struct({ function_count: Schema.NonNegativeInt }))

/** A worker that has a signing key gives its function count only to a signed request. */
const signatureHeader = (signingKey: string, now: number) => {
  const seconds = String(Math.floor(now / 1000))
  const secret = signingKey.replace(/^signkey-\w+-/, "")
  const signature = createHmac("sha256", secret).update(seconds).digest("hex")
  return { "x-inngest-signature": `t=${seconds}&s=${signature}` }
}

const makeClient = Effect.gen(function* () {
  const { workerUrl, signingKey } = yield* LoopSettings
  const http = yield* Http
  const theWorker = `The worker at ${workerUrl.host}`

  const stateFromFailure = ({ code, message }: RequestFailed): Observation<WorkerState> => {
    if (code === "timeout") {
      return Either.right({ state: "unresponsive", detail: `${theWorker} gave ${message}` })
    }
    if (code === "ECONNREFUSED" || code === "ECONNRESET") {
      return Either.right({ state: "down", detail: `${theWorker} is down (${message})` })
    }
    // A name that does not resolve, or an untrusted certificate, says nothing about the worker.
    return Either.left(new Unreadable({ message: `${theWorker} cannot be asked (${message})` }))
  }

  const stateFromResponse = ({ status, text }: Response): Observation<WorkerState> => {
    if (status >= 500) {
      return Either.right({ state: "down", detail: `${theWorker} is failing (HTTP ${status})` })
    }
    const info = decodeInfo(text)
    if (status === 200 && Option.isSome(info)) {
      return Either.right({ state: "up", functions: info.value.function_count })
    }
    const keyAdvice = signingKey ? "check INNGEST_SIGNING_KEY" : "set INNGEST_SIGNING_KEY"
    const advice = status === 401 ? keyAdvice : "check loop.worker_url"
    const message = `${theWorker} does not say its function_count (HTTP ${status}): ${advice}`
    return Either.left(new Unreadable({ message }))
  }

  const state = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const headers = signingKey === undefined ? {} : signatureHeader(signingKey, now)
    return yield* Effect.matchEffect(http.send({ method: "GET", url: workerUrl, headers }), {
      onFailure: stateFromFailure,
      onSuccess: stateFromResponse,
    })
  })

  const register = Effect.match(http.send({ method: "PUT", url: workerUrl }), {
    onFailure: () => false,
    onSuccess: ({ status }) => status === 200,
  })

  return { state, register }
})

export class Worker extends Context.Tag("lanekeeper/Worker")<Worker, WorkerClient>() {
  static readonly layer: Layer.Layer<Worker, never, LoopSettings | Http> = Layer.effect(
    Worker,
    makeClient,
  )
}
