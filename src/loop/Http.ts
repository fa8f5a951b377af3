import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import { constTrue } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Files from "../core/Files.js"
import * as Input from "../core/Input.js"

export interface Answer {
  readonly status: number
  readonly text: string
}

export interface NoAnswer {
  /** The system's, such as `ECONNREFUSED`; or `timeout`. */
  readonly code: string | undefined
  readonly why: string
}

const codeOf = (cause: unknown): string | undefined => {
  if (Predicate.hasProperty(cause, "code")) return String(cause.code)
  return Predicate.hasProperty(cause, "cause") ? codeOf(cause.cause) : undefined
}

const make = Effect.map(HttpClient.HttpClient, (plain) => {
  // A span would hold the URL, and the event key is part of one.
  const client = HttpClient.withTracerDisabledWhen(plain, constTrue)
  return {
    /** One request and its whole answer, whatever the status. */
    send: (request: HttpClientRequest): Effect.Effect<Answer, NoAnswer> =>
      client.execute(request).pipe(
        Effect.mapError(({ cause }) => ({
          code: codeOf(cause),
          why: codeOf(cause) ?? Files.describe(cause),
        })),
        Effect.flatMap(({ status, stream }) =>
          Effect.mapBoth(Input.fromStream("its answer", stream), {
            onFailure: ({ message }) => ({ code: undefined, why: message }),
            onSuccess: (text) => ({ status, text }),
          }),
        ),
        Effect.timeoutFail({
          duration: "5 seconds",
          onTimeout: () => ({ code: "timeout", why: "no answer in 5s" }),
        }),
      ),
  }
})

const client = Layer.unwrapEffect(Effect.promise(async () => (await import("./NodeHttp.js")).layer))

export class Http extends Effect.Service<Http>()("lanekeeper/loop/Http", {
  effect: make,
  dependencies: [client],
}) {}
