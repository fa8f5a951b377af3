// A connection to Redis that fails fast, reconnects at its next use, and never reveals a password.
// ioredis is loaded at the first use, because most commands never need it.
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Redis as Client } from "ioredis"
import { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Redact from "../core/Redact.js"
import * as Secrets from "../core/Secrets.js"

/** Every key of our shared state starts with this, which holds the format's version. */
export const keyPrefix = "lanekeeper:v1"

/** These lines of a script set `now` to Redis's time, in epoch milliseconds. */
export const readClock = `
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)`

/** A Lua script that is ready to run, with its `KEYS` and its `ARGV`. */
export type Script<A> = (
  keys: ReadonlyArray<string>,
  args?: ReadonlyArray<string | number>,
) => Effect.Effect<A, ResourceFailed>

export interface Connection {
  /** Sends commands, and connects first if need be. Nothing is queued or sent twice. */
  readonly use: <A>(commands: (client: Client) => Promise<A>) => Effect.Effect<A, ResourceFailed>
  /** Prepares a Lua script, which Redis runs atomically, and whose reply is decoded. */
  readonly script: <A, I>(lua: string, reply: Schema.Schema<A, I>) => Script<A>
}

const failFastOptions = {
  lazyConnect: true,
  retryStrategy: null,
  enableOfflineQueue: false,
  connectTimeout: 3000,
  commandTimeout: 5000,
  // A server that has stopped answering loses its connection, so the next call makes a new one.
  socketTimeout: 5000,
  disconnectTimeout: 0,
}

/** Says where a URL points, without its password. It gives `undefined` if it is no Redis URL. */
const addressOf = (url: string): string | undefined => {
  const isSocketPath = url.startsWith("/")
  if (isSocketPath) return url.split("?")[0]
  if (!URL.canParse(url)) return undefined

  const { protocol, host, pathname, search, hash } = new URL(url)
  if (!/^rediss?:$/.test(protocol) || host === "") return undefined
  // An unescaped `/`, `?` or `#` in a password makes its first part look like the address.
  const mayBePassword = !/^(\/\d*)?$/.test(pathname) || (search + hash).includes("@")
  return mayBePassword ? undefined : host
}

const openClient = async (url: string): Promise<Client> => {
  const { default: ioredis } = await import("ioredis")
  const client = new ioredis.Redis(url, failFastOptions)
  // ioredis gives the cause of a failure only as an event. That is also the only sign of a refused
  // database number, after which the client would carry on in database 0.
  const failed = new Promise<never>((_, reject) => client.on("error", reject))
  try {
    await Promise.race([failed, client.connect()])
    return client
  } catch (cause) {
    client.disconnect()
    throw cause
  }
}

interface SharedClient {
  /** Gives the connected client. Callers that come during a connection attempt share it. */
  readonly get: () => Promise<Client>
  readonly close: () => void
}

const sharedClient = (url: string): SharedClient => {
  let current: Promise<Client> | undefined

  const reconnect = () => {
    const opening = openClient(url)
    const forget = () => {
      if (current === opening) current = undefined
    }
    opening.then((client) => client.once("end", forget), forget)
    current = opening
    return opening
  }

  const get = async () => {
    const awaited = current ?? reconnect()
    const client = await awaited
    // A client announces its end some time after its socket has closed. Until then its commands
    // fail without a cause, so we check the socket itself.
    if (client.stream.writable) return client
    // Another caller may have reconnected while we waited.
    if (current !== undefined && current !== awaited) return current
    return reconnect()
  }

  const close = () => {
    current?.then((client) => client.disconnect(), constVoid)
  }

  return { get, close }
}

/**
 * Gives a connection that is made at first use, made again after an outage, and closed with the
 * scope. `setting` is the name under which the user gave the URL.
 */
export const connect = Effect.fnUntraced(function* (
  url: string,
  setting: string,
): Effect.fn.Return<Connection, InvalidInput, Scope.Scope> {
  const address = addressOf(url)
  if (address === undefined) {
    return yield* new InvalidInput({
      reason: "config_invalid",
      guidance: `${setting} is not a Redis URL. Write redis://HOST:PORT, rediss://… or a socket's path, and percent-encode a password.`,
    })
  }

  // A server that does not know AUTH repeats the password in its error. So the text is redacted,
  // and the error is not kept as the `cause`.
  const unreachable = (cause: unknown) => {
    const redacted = Redact.text(Files.describeError(cause), Secrets.ofUrl(url))
    const why = redacted.replace(/\.$/, "") || "no connection"
    return new ResourceFailed({
      reason: "redis_unreachable",
      guidance: `Cannot use Redis at ${address} (${why}). Start it, or correct ${setting}.`,
    })
  }

  const shared = sharedClient(url)
  yield* Effect.addFinalizer(() => Effect.sync(shared.close))

  const use: Connection["use"] = (commands) =>
    Effect.tryPromise({ try: () => shared.get().then(commands), catch: unreachable })

  const script: Connection["script"] =
    (lua, reply) =>
    (keys, args = []) =>
      use(async (client) => {
        const result = await client.eval(lua, keys.length, ...keys, ...args)
        return Schema.decodeUnknownSync(reply)(result)
      })

  return { use, script }
})
