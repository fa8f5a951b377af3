// The HTTP client of the loop commands. It is loaded on demand, because its module loads undici.
import type { HttpClient } from "@effect/platform/HttpClient"
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as Layer from "effect/Layer"

// `fetch` would refuse some ports, and its shared sockets outlive a restart of the worker.
export const layer: Layer.Layer<HttpClient> = Layer.provide(
  NodeHttpClient.layerWithoutAgent,
  NodeHttpClient.makeAgentLayer({ keepAlive: true }),
)
