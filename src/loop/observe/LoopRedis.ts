// The Redis that holds the loops: the connection, the keys, and what we read from them. Everything
// that we write is in `fix/RedisWrites`.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { InvalidInput, ResourceFailed } from "../../core/Errors.js"
import * as Redis from "../../state/Redis.js"
import { LoopSettings } from "../LoopSettings.js"
import { groupByKey, type Observation, Unreadable } from "./Observation.js"
import * as Prd from "./Prd.js"

export class LoopRedis extends Context.Tag("lanekeeper/LoopRedis")<LoopRedis, Redis.Connection>() {
  /** The connection is made at its first use, and closed with the layer. */
  static readonly layer: Layer.Layer<LoopRedis, InvalidInput, LoopSettings> = Layer.scoped(
    LoopRedis,
    Effect.flatMap(LoopSettings, ({ redisUrl }) => Redis.connect(redisUrl.value, redisUrl.name)),
  )
}

const claimPrefix = "agent-loop:claim:"

/** The worker owns the keys under `agent-loop:`, and we own those under `lanekeeper:`. */
export const keys = {
  prd: (id: string): string => `agent-loop:prd:${id}`,
  progress: (id: string): string => `agent-loop:progress:${id}`,
  claim: (id: string, story: string): string => `${claimPrefix}${id}:${story}`,
  lock: (id: string): string => `lanekeeper:loop:v1:lock:${id}`,
  fixes: (id: string): string => `lanekeeper:loop:v1:fixes:${id}`,
  watchdogStates: "lanekeeper:loop:v1:states",
}

/** The worker's mark that a story is being worked on. */
export interface Claim {
  readonly story: string
  readonly token: string
  /** Redis's PTTL, which is -1 for a claim that never expires. */
  readonly ttl: number
  readonly renewedAt: number | undefined
}

/** How often we have tried to fix something, and when we last did. */
export interface FixAttempts {
  readonly count: number
  readonly at: number
}

/** All that Redis holds of one loop. */
export interface StoredLoop {
  readonly id: string
  readonly prd: Observation<Prd.Prd | undefined>
  readonly claims: ReadonlyArray<Claim>
  /** The worker's log of the loop, with the text and the time of its last entry. */
  readonly progress: {
    readonly entries: number
    readonly last: string | undefined
    readonly at: number | undefined
  }
  /** Our own attempts, by story. */
  readonly fixes: ReadonlyMap<string, FixAttempts>
}

/** Finds the keys that start with `prefix`, and gives the rest of each in sorted order. */
const scan = Effect.fnUntraced(function* (prefix: string) {
  const redis = yield* LoopRedis
  const match = `${prefix.replace(/[*?[\]\\]/g, "\\$&")}*`
  const batches = yield* redis.use((client) => client.scanStream({ match, count: 1000 }).toArray())
  const distinct = new Set<string>(batches.flat())
  return Array.from(distinct, (key) => key.slice(prefix.length)).sort()
})

/** The ids of the loops that have a PRD, in sorted order. */
export const loopIds: Effect.Effect<ReadonlyArray<string>, ResourceFailed, LoopRedis> = scan(
  keys.prd(""),
)

/** The ids of the loops for which the watchdog has stored a state. */
export const watchedLoopIds: Effect.Effect<
  ReadonlyArray<string>,
  ResourceFailed,
  LoopRedis
> = Effect.flatMap(LoopRedis, (redis) => redis.use((client) => client.hkeys(keys.watchdogStates)))

// KEYS are the PRD, the progress, the fixes and then the claims. ARGV is the PRD's last byte to
// read. `try` keeps a key of the wrong type from spoiling the others.
const readScript = `
  local function try(otherwise, ...)
    local reply = redis.pcall(...)
    if type(reply) == 'table' and reply.err then return otherwise end
    return reply
  end
  local claims = {}
  for i = 4, #KEYS do
    claims[i - 3] = { try('?', 'GET', KEYS[i]), redis.call('PTTL', KEYS[i]) }
  end
  return {
    try(false, 'GETRANGE', KEYS[1], 0, ARGV[1]),
    try(0, 'LLEN', KEYS[2]),
    try(false, 'LINDEX', KEYS[2], -1),
    redis.call('HGETALL', KEYS[3]),
    claims
  }`

const TextOrNull = Schema.NullOr(Schema.String)

const ReadReply = Schema.Tuple(
  TextOrNull,
  Schema.Number,
  TextOrNull,
  Schema.Array(Schema.String),
  Schema.Array(Schema.Tuple(TextOrNull, Schema.Number)),
)

/** `GETRANGE` gives an empty string for a missing key, and the script gives null for a bad one. */
const parsePrd = (text: string | null): StoredLoop["prd"] => {
  if (text === null) {
    return Either.left(new Unreadable({ message: "The PRD in Redis is not a string" }))
  }
  return text === "" ? Either.right(undefined) : Prd.parse(text)
}

/** An entry of the progress log starts with `### ` and its time. */
const timeOfEntry = (entry: string): number | undefined => {
  const heading = /^### (\S+)/.exec(entry)?.[1] ?? ""
  return Date.parse(heading) || undefined
}

/** The worker resets a claim's time to live to this between steps. */
const claimLifetimeMillis = 30 * 60_000

const renewalTime = (ttl: number, now: number): number | undefined =>
  ttl < 0 ? undefined : now - Math.max(0, claimLifetimeMillis - ttl)

const decodeAttempts = Decode.json(Schema.Struct({ count: Schema.Number, at: Schema.Number }))

/** A count that cannot be read is taken as used up, so that it allows no further fix. */
const parseAttempts = (text: string | undefined, now: number): FixAttempts =>
  Option.getOrElse(decodeAttempts(text), () => ({ count: Infinity, at: now }))

const readLoop = Effect.fnUntraced(function* (
  id: string,
  claimedStories: ReadonlyArray<string>,
): Effect.fn.Return<StoredLoop, ResourceFailed, LoopRedis> {
  const redis = yield* LoopRedis
  const claimKeys = claimedStories.map((story) => keys.claim(id, story))
  const loopKeys = [keys.prd(id), keys.progress(id), keys.fixes(id), ...claimKeys]
  const reply = yield* redis.script(readScript, ReadReply)(loopKeys, [Prd.maxBytes])
  const [prdText, entries, lastEntry, fixFields, claimValues] = reply
  const now = yield* Clock.currentTimeMillis

  const progress = { entries, last: lastEntry?.slice(0, 2000), at: timeOfEntry(lastEntry ?? "") }
  const claims = Arr.zip(claimedStories, claimValues).flatMap(([story, [token, ttl]]) =>
    token === null ? [] : [{ story, token, ttl, renewedAt: renewalTime(ttl, now) }],
  )
  const fixes = new Map(
    Arr.chunksOf(fixFields, 2).map(([story, text]) => [story, parseAttempts(text, now)]),
  )
  return { id, prd: parsePrd(prdText), progress, claims, fixes }
})

/** Finds the claimed stories of each loop with one scan, which is narrower for a single loop. */
const findClaimedStories = Effect.fnUntraced(function* (ids: ReadonlyArray<string>) {
  const loopPrefix = ids.length === 1 ? `${ids[0]}:` : ""
  const suffixes = yield* scan(claimPrefix + loopPrefix)
  const entries = suffixes.map((suffix) => {
    // A story's id may hold colons, but a loop's id may not.
    const [id, ...storyParts] = (loopPrefix + suffix).split(":")
    return [id, storyParts.join(":")] as const
  })
  return groupByKey(entries)
})

/** Reads each of the loops, in the order of `ids`. An id that Redis does not know has no PRD. */
export const readLoops = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<StoredLoop>, ResourceFailed, LoopRedis> {
  const claimedStories = yield* findClaimedStories(ids)
  return yield* Effect.forEach(ids, (id) => readLoop(id, claimedStories.get(id) ?? []), {
    concurrency: 64,
  })
})
