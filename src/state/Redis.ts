import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Redis as Client } from "ioredis"
import { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Redact from "../core/Redact.js"
import * as Secrets from "../core/Secrets.js"

export interface Connection {
  /** Sends commands, connecting first if need be. Nothing is queued or sent twice: a failure is the caller's. */
  readonly use: <A>(commands: (client: Client) => Promise<A>) => Effect.Effect<A, ResourceFailed>
  /** Runs a Lua script, which Redis does atomically, and decodes its reply. */
  readonly script: <A, I>(
    lua: string,
    reply: Schema.Schema<A, I>,
  ) => (
    keys: ReadonlyArray<string>,
    args?: ReadonlyArray<string | number>,
  ) => Effect.Effect<A, ResourceFailed>
}

const failFast = {
  lazyConnect: true,
  retryStrategy: null,
  enableOfflineQueue: false,
  connectTimeout: 3000,
  commandTimeout: 5000,
  // A server that has stopped answering loses its connection, so that the next call makes a new one.
  socketTimeout: 5000,
  disconnectTimeout: 0,
}

/** Where a URL points, without its password. */
const addressOf = (url: string): string | undefined => {
  if (url.startsWith("/")) return url.split("?")[0]
  if (!URL.canParse(url)) return undefined
  const { protocol, host, pathname, search, hash } = new URL(url)
  // An unescaped `/`, `?` or `#` in a password makes its first part look like the address.
  const plain = /^(\/\d*)?$/.test(pathname) && !(search + hash).includes("@")
  return /^rediss?:$/.test(protocol) && host !== "" && plain ? host : undefined
}

const open = async (url: string): Promise<Client> => {
  const { default: ioredis } = await import("ioredis")
  const client = new ioredis.Redis(url, failFast)
  // The cause comes only as an event; and after a refused database number, the client would carry on in database 0.
  const failed = new Promise<never>((_, reject) => client.on("error", reject))
  try {
    await Promise.race([failed, client.connect()])
    return client
  } catch (cause) {
    client.disconnect()
    throw cause
  }
}

/**
 * A connection that is made at first use, made again after an outage, and closed with the scope.
 * `setting` is the name under which the user gave the URL.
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
  // A server that does not know AUTH repeats the command's arguments.
  const describe = (cause: unknown) =>
    Redact.text(Files.describe(cause), Secrets.ofUrl(url)).replace(/\.$/, "")
  const unreachable = (cause: unknown) =>
    new ResourceFailed({
      reason: "redis_unreachable",
      guidance: `Cannot use Redis at ${address} (${describe(cause) || "no connection"}). Start it, or correct ${setting}.`,
    })

  let current: Promise<Client> | undefined
  const reconnect = () => {
    const opening = open(url)
    const forget = () => {
      if (current === opening) current = undefined
    }
    opening.then((client) => client.once("end", forget), forget)
    current = opening
    return opening
  }
  const connected = async () => {
    const known = current ?? reconnect()
    const client = await known
    // A client announces its end some time after its socket has closed, and until then it names no cause.
    if (client.stream.writable) return client
    return current === known || current === undefined ? reconnect() : current
  }
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => void current?.then((client) => client.disconnect(), constVoid)),
  )

  const use: Connection["use"] = (commands) =>
    Effect.tryPromise({ try: () => connected().then(commands), catch: unreachable })
  return {
    use,
    script:
      (lua, reply) =>
      (keys, args = []) =>
        use((client) =>
          client.eval(lua, keys.length, ...keys, ...args).then(Schema.decodeUnknownSync(reply)),
        ),
  }
})
