// The HTTP requests that the loop commands make to Inngest and to the worker.
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

/** The parameters of a URL. A list repeats its name, and an undefined value is left out. */
export type Query = Readonly<Record<string, string | number | ReadonlyArray<string> | undefined>>

export interface Request {
  readonly method: "GET" | "POST" | "PUT"
  readonly url: string | URL
  readonly headers?: Readonly<Record<string, string>>
  readonly query?: Query
  /** The body, which is sent as JSON. */
  readonly json?: object
}

export interface Response {
  readonly status: number
  readonly text: string
}

/** No whole response arrived. It has no `cause`, which could hold a URL with the event key. */
export class RequestFailed extends Data.TaggedError("RequestFailed")<{
  /** The system's code, such as `ECONNREFUSED`, or else `timeout`. */
  readonly code: string | undefined
  readonly message: string
}> {}

export interface Client {
  /** Makes one request and reads its whole response, whatever the status. */
  readonly send: (request: Request) => Effect.Effect<Response, RequestFailed>
}

export class Http extends Context.Tag("lanekeeper/Http")<Http, Client>() {
  /** The client is imported on demand, because it loads undici, which slows every start-up. */
  static readonly layer: Layer.Layer<Http> = Layer.scoped(
    Http,
    Effect.flatMap(
      Effect.promise(() => import("./NodeHttp.js")),
      (module) => module.openClient,
    ),
  )
}
