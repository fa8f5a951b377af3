// Slots, cooldowns and the ledger in Redis, for machines that share an account. Redis's clock times them all,
// so the machines' own clocks need not agree.

import { randomUUID } from "node:crypto"
import * as Os from "node:os"
import * as Chunk from "effect/Chunk"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Config } from "../core/Config.js"
import type { InvalidInput } from "../core/Errors.js"
import { Ledger, stamped } from "./Ledger.js"
import * as Redis from "./Redis.js"
import { type Pools, Slots } from "./Slots.js"
import { Cooldowns } from "./Stores.js"

/** The format's version is in every key. */
const keyOf = (...parts: ReadonlyArray<string>) => ["lanekeeper", "v1", ...parts].join(":")

// A pool is a sorted set of holders, each scored with the end of its lease. Without a holder, this only looks.
const leaseScript = `
  local pool, size, holder, lease = KEYS[1], tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3])
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  redis.call('ZREMRANGEBYSCORE', pool, '-inf', now)
  if redis.call('ZCARD', pool) >= size then return 0 end
  if holder then redis.call('ZADD', pool, now + lease, holder) end
  return 1`

const slots = (redis: Redis.Connection, lease: Duration.Duration): Pools => {
  const ask = (pool: string, size: number, ...claim: ReadonlyArray<string | number>) =>
    Effect.map(
      redis.script(leaseScript, Schema.Number)([keyOf("slots", pool)], [size, ...claim]),
      Boolean,
    )
  return {
    anyFree: (pool, size) => ask(pool, size),
    take: Effect.fnUntraced(function* (pool, size) {
      const holder = `${Os.hostname()}:${process.pid}:${randomUUID()}`
      const claim = (size: number) => ask(pool, size, holder, Duration.toMillis(lease))
      const release = Effect.ignoreLogged(
        redis.use((client) => client.zrem(keyOf("slots", pool), holder)),
      )
      if (!(yield* Effect.acquireRelease(claim(size), (held) => (held ? release : Effect.void))))
        return false
      // A holder whose lease lapsed in an outage is still at work, so it is counted again however full the pool is.
      yield* claim(Number.MAX_SAFE_INTEGER).pipe(
        Effect.catchAll(({ guidance }) =>
          Effect.logWarning(`A slot's lease was not renewed. ${guidance}`),
        ),
        Effect.delay(Duration.unsafeDivide(lease, 6)),
        Effect.forever,
        Effect.interruptible,
        Effect.forkScoped,
      )
      return true
    }),
  }
}

// Of two machines that meet a limit together, the one that was told the later reset wins.
const extendScript = `
  if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[1]) end
  return 1`

const cooldowns = (redis: Redis.Connection): Cooldowns["Type"] => ({
  get: (lane) =>
    Effect.zipWith(
      redis.use((client) => client.pttl(keyOf("cooldown", lane))),
      Clock.currentTimeMillis,
      (left, now) => (left > 0 ? Option.some({ until: new Date(now + left) }) : Option.none()),
    ),
  set: Effect.fnUntraced(function* (lane, { until }) {
    const left = until.getTime() - (yield* Clock.currentTimeMillis)
    if (left > 0)
      yield* redis.script(extendScript, Schema.Number)(
        [keyOf("cooldown", lane)],
        [left, until.toISOString()],
      )
  }),
  remove: (lane) => Effect.asVoid(redis.use((client) => client.del(keyOf("cooldown", lane)))),
})

const maxRows = 1_000_000

// Joined by the server: a reply with one item a row would cost more to read than the rows do to parse.
const pageScript = `
  local entries = redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', 1000)
  if #entries == 0 then return false end
  local lines = {}
  for index, entry in ipairs(entries) do lines[index] = entry[2][2] end
  return { entries[#entries][1], table.concat(lines, '\\n') .. '\\n' }`

const ledger = (redis: Redis.Connection, local: Ledger["Type"]): Ledger["Type"] => {
  const key = keyOf("ledger")
  const page = redis.script(
    pageScript,
    Schema.OptionFromNullOr(Schema.Tuple(Schema.String, Schema.String)),
  )
  return {
    location: "the shared ledger at LANEKEEPER_STATE_URL",
    ready: Effect.zipLeft(
      local.ready,
      redis.use((client) => client.xlen(key)),
    ),
    append: (row) => {
      const line = JSON.stringify({ ...stamped(row), host: Os.hostname() })
      const share = redis.use((client) =>
        client.xadd(key, "MAXLEN", "~", maxRows, "*", "row", line),
      )
      return Effect.asVoid(Effect.validate(local.append(row), share))
    },
    read: Stream.unfoldChunkEffect("-", (from) =>
      Effect.map(
        page([key], [from]),
        Option.map(([last, lines]) => [Chunk.of(Buffer.from(lines)), `(${last}`] as const),
      ),
    ),
  }
}

const make = Effect.fnUntraced(function* (url: string) {
  const redis = yield* Redis.connect(url, "LANEKEEPER_STATE_URL")
  return Context.make(Slots, slots(redis, (yield* Config).slot_lease)).pipe(
    Context.add(Cooldowns, cooldowns(redis)),
    Context.add(Ledger, ledger(redis, yield* Ledger)),
  )
})

/** Nothing connects until it is used. Each row is still written to the given `Ledger` too. */
export const layerWith = (
  url: string,
): Layer.Layer<Slots | Cooldowns | Ledger, InvalidInput, Config | Ledger> =>
  Layer.scopedContext(make(url))
