// Keeps the slots, cooldowns, quotas, alerts and ledger in Redis, for machines that share an account.
// Redis's clock times the slots and cooldowns, so the machines' own clocks need not agree.
import * as Os from "node:os"
import * as Chunk from "effect/Chunk"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Config } from "../core/Config.js"
import type { InvalidInput } from "../core/Errors.js"
import * as Alerts from "./AlertState.js"
import { Ledger, type Row, withFormatVersion } from "./Ledger.js"
import * as Redis from "./Redis.js"
import * as RedisSlots from "./RedisSlots.js"
import { Slots } from "./Slots.js"
import {
  type Cooldown,
  Cooldowns,
  codecOf,
  KnownQuota,
  type ModelCooldown,
  type ModelCooldowns,
  Quotas,
  type Store,
} from "./Stores.js"

const { keyPrefix, readClock } = Redis

const cooldownKey = (lane: string) => `${keyPrefix}:cooldown:${lane}`
const modelCooldownsKey = (lane: string) => `${keyPrefix}:model_cooldowns:${lane}`
const ledgerKey = `${keyPrefix}:ledger`

// A lane's model cooldowns are a sorted set of models, each scored with its reset. Of two resets
// the later one stays, and the key expires with the last of them.
const coolModelScript = `
  ${readClock}
  redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
  redis.call('ZADD', KEYS[1], 'GT', now + ARGV[2], ARGV[1])
  if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[2]) then
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
  end
  return 1`

// The script returns each model that is still cooled, with the milliseconds that it has left.
const cooledModelsScript = `
  ${readClock}
  local found = redis.call('ZRANGEBYSCORE', KEYS[1], now + 1, '+inf', 'WITHSCORES')
  local cooled = {}
  for index = 1, #found, 2 do cooled[#cooled + 1] = { found[index], found[index + 1] - now } end
  return cooled`

const modelCooldownsIn = (redis: Redis.Connection): ModelCooldowns => {
  const cool = redis.script(coolModelScript, Schema.Number)
  const Cooled = Schema.Array(Schema.Tuple(Schema.String, Schema.Number))
  const readCooled = redis.script(cooledModelsScript, Cooled)
  // No model has the empty name, so that stands for the default one.
  const memberOf = (model: string | null) => model ?? ""

  const list = Effect.fnUntraced(function* (lane: string) {
    const cooled = yield* readCooled([modelCooldownsKey(lane)], [])
    const now = yield* Clock.currentTimeMillis
    return cooled.map(([member, left]) => ({ model: member || null, until: new Date(now + left) }))
  })

  const set = Effect.fnUntraced(function* (lane: string, { model, until }: ModelCooldown) {
    const now = yield* Clock.currentTimeMillis
    const millisLeft = until.getTime() - now
    if (millisLeft > 0) yield* cool([modelCooldownsKey(lane)], [memberOf(model), millisLeft])
  })

  const remove = (lane: string, model: string | null) =>
    Effect.asVoid(redis.use((client) => client.zrem(modelCooldownsKey(lane), memberOf(model))))

  return { list, set, remove }
}

// A cooldown is a key that expires at the reset. If two machines meet a limit together, the one
// that was told the later reset wins.
const extendScript = `
  if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[1]) end
  return 1`

const cooldownsIn = (redis: Redis.Connection): Cooldowns["Type"] => {
  const extend = redis.script(extendScript, Schema.Number)

  const get = Effect.fnUntraced(function* (lane: string) {
    const millisLeft = yield* redis.use((client) => client.pttl(cooldownKey(lane)))
    const now = yield* Clock.currentTimeMillis
    return millisLeft > 0 ? Option.some({ until: new Date(now + millisLeft) }) : Option.none()
  })

  const set = Effect.fnUntraced(function* (lane: string, { until }: Cooldown) {
    const now = yield* Clock.currentTimeMillis
    const millisLeft = until.getTime() - now
    if (millisLeft > 0) yield* extend([cooldownKey(lane)], [millisLeft, until.toISOString()])
  })

  const remove = (lane: string) =>
    Effect.asVoid(redis.use((client) => client.del(cooldownKey(lane))))

  return { get, set, remove, models: modelCooldownsIn(redis) }
}

/** Each value is one key, with the JSON that its file would hold. */
const storeIn = <A, I extends object>(
  redis: Redis.Connection,
  name: string,
  schema: Schema.Schema<A, I>,
): Store<A> => {
  const { parse, format } = codecOf(schema)
  const keyOf = (key: string) => `${keyPrefix}:${name}:${key}`
  return {
    get: (key) =>
      redis
        .use((client) => client.get(keyOf(key)))
        .pipe(
          Effect.map(Option.fromNullable),
          Effect.flatMap(Effect.transposeMapOption(parse(`The Redis key ${keyOf(key)}`))),
        ),
    set: (key, value) =>
      Effect.asVoid(redis.use((client) => client.set(keyOf(key), format(value)))),
    remove: (key) => Effect.asVoid(redis.use((client) => client.del(keyOf(key)))),
  }
}

const maxRows = 1_000_000

// The ledger is a Redis stream. The script returns the id of a page's last row, and the page's
// lines. It joins them, because a reply with one item a row costs more to read than to parse.
const pageScript = `
  local entries = redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', 1000)
  if #entries == 0 then return false end
  local lines = {}
  for index, entry in ipairs(entries) do lines[index] = entry[2][2] end
  return { entries[#entries][1], table.concat(lines, '\\n') .. '\\n' }`

const ledgerIn = (redis: Redis.Connection, local: Ledger["Type"]): Ledger["Type"] => {
  const Page = Schema.OptionFromNullOr(Schema.Tuple(Schema.String, Schema.String))
  const runPageScript = redis.script(pageScript, Page)

  // In a range of Redis, `-` is the first id, and `(` before an id starts just after it.
  const read = Stream.unfoldChunkEffect("-", (from) =>
    Effect.map(
      runPageScript([ledgerKey], [from]),
      Option.map(([lastId, lines]) => [Chunk.of(Buffer.from(lines)), `(${lastId}`]),
    ),
  )

  const append = (row: Row) => {
    const line = JSON.stringify({ ...withFormatVersion(row), host: Os.hostname() })
    const appendShared = redis.use((client) =>
      client.xadd(ledgerKey, "MAXLEN", "~", maxRows, "*", "row", line),
    )
    // `validate` tries the second write even if the first has failed.
    return Effect.asVoid(Effect.validate(local.append(row), appendShared))
  }

  const reachShared = redis.use((client) => client.xlen(ledgerKey))
  return {
    location: "the shared ledger at LANEKEEPER_STATE_URL",
    ready: Effect.zipLeft(local.ready, reachShared),
    append,
    read,
  }
}

/** Nothing connects until it is used. Each row is also written to the `Ledger` that is given. */
export const layerWith = (
  url: string,
): Layer.Layer<
  Slots | Cooldowns | Quotas | Alerts.AlertState | Ledger,
  InvalidInput,
  Config | Ledger
> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const redis = yield* Redis.connect(url, "LANEKEEPER_STATE_URL")
      const config = yield* Config
      const localLedger = yield* Ledger
      return Context.make(Slots, RedisSlots.make(redis, config.slot_lease)).pipe(
        Context.add(Cooldowns, cooldownsIn(redis)),
        Context.add(Quotas, storeIn(redis, "quota", KnownQuota)),
        Context.add(Alerts.AlertState, storeIn(redis, "alerts", Alerts.State)),
        Context.add(Ledger, ledgerIn(redis, localLedger)),
      )
    }),
  )
