// The implementation of `Http`. Only `Http.layer` imports this file, and it does so on demand.
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { constTrue } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { Scope } from "effect/Scope"
import * as Files from "../../core/Files.js"
import * as Input from "../../core/Input.js"
import { type Client, type Request, RequestFailed, type Response } from "./Http.js"

// We avoid `fetch`, which refuses some ports, and whose shared sockets outlive a worker's restart.
const nodeClient = Layer.provide(
  NodeHttpClient.layerWithoutAgent,
  NodeHttpClient.makeAgentLayer({ keepAlive: true }),
)

const toPlatformRequest = ({ method, url, headers = {}, query = {}, json }: Request) => {
  const request = HttpClientRequest.make(method)(url, { headers, urlParams: query })
  return json === undefined ? request : HttpClientRequest.bodyUnsafeJson(request, json)
}

const systemCodeOf = (cause: unknown): string | undefined => {
  if (Predicate.hasProperty(cause, "code")) return String(cause.code)
  return Predicate.hasProperty(cause, "cause") ? systemCodeOf(cause.cause) : undefined
}

const connectionFailed = (cause: unknown) => {
  const code = systemCodeOf(cause)
  return new RequestFailed({ code, message: code ?? Files.describeError(cause) })
}

const send = Effect.fnUntraced(
  function* (
    client: HttpClient.HttpClient,
    request: Request,
  ): Effect.fn.Return<Response, RequestFailed> {
    const response = yield* client
      .execute(toPlatformRequest(request))
      .pipe(Effect.mapError(({ cause }) => connectionFailed(cause)))
    const text = yield* Input.fromStream("its answer", response.stream).pipe(
      Effect.mapError(({ message }) => new RequestFailed({ code: undefined, message })),
    )
    return { status: response.status, text }
  },
  Effect.timeoutFail({
    duration: "5 seconds",
    onTimeout: () => new RequestFailed({ code: "timeout", message: "no answer in 5s" }),
  }),
)

/** The client's sockets are closed with the scope. */
export const openClient: Effect.Effect<Client, never, Scope> = Effect.gen(function* () {
  const context = yield* Layer.build(nodeClient)
  const traced = Context.get(context, HttpClient.HttpClient)
  // A span would record the URL, and the event key is part of one URL.
  const client = HttpClient.withTracerDisabledWhen(traced, constTrue)
  return { send: (request) => send(client, request) }
})
