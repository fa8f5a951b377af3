// The loops' keys in Redis, and ours beside them.
import { randomUUID } from "node:crypto"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import * as Redis from "../state/Redis.js"
import * as Group from "./Group.js"
import * as Prd from "./Prd.js"
import * as Scripts from "./Scripts.js"
import { Settings } from "./Settings.js"
import type { Attempts, Claim, Stored } from "./Snapshot.js"

const keys = {
  prd: (id: string) => `agent-loop:prd:${id}`,
  progress: (id: string) => `agent-loop:progress:${id}`,
  claim: (id: string, story: string) => `agent-loop:claim:${id}:${story}`,
  lock: (id: string) => `lanekeeper:loop:v1:lock:${id}`,
  fixes: (id: string) => `lanekeeper:loop:v1:fixes:${id}`,
  states: "lanekeeper:loop:v1:states",
}

/** What the worker resets a claim's time to live to, between steps. */
const claimMillis = 1_800_000

const decodeAttempts = Decode.json(Schema.Struct({ count: Schema.Number, at: Schema.Number }))

const timeOf = (entry: string) => Date.parse(/^### (\S+)/.exec(entry)?.[1] ?? "") || undefined

export interface Lock {
  readonly id: string
  readonly token: string
}

const make = Effect.gen(function* () {
  const { value, name } = (yield* Settings).redis
  const redis = yield* Redis.connect(value, name)

  /** What follows `prefix` in each key that starts with it. */
  const scan = (prefix: string) =>
    redis.use(async (client) => {
      const found = await client
        .scanStream({ match: `${prefix.replace(/[*?[\]\\]/g, "\\$&")}*`, count: 1000 })
        .toArray()
      return [...new Set<string>(found.flat())].map((key) => key.slice(prefix.length)).sort()
    })

  const readOne = Effect.fnUntraced(function* (id: string, stories: ReadonlyArray<string>) {
    const [prd, entries, last, fixes, held] = yield* redis.script(...Scripts.read)(
      [
        keys.prd(id),
        keys.progress(id),
        keys.fixes(id),
        ...stories.map((story) => keys.claim(id, story)),
      ],
      [Prd.maxBytes],
    )
    const now = yield* Clock.currentTimeMillis
    const stored: Stored = {
      prd:
        prd === null
          ? Either.left("The PRD in Redis is not a string")
          : prd
            ? Prd.parse(prd)
            : Either.right(undefined),
      progress: { entries, last: last?.slice(0, 2000), at: timeOf(last ?? "") },
      claims: Arr.zip(stories, held).flatMap(([story, [token, ttl]]) =>
        token === null
          ? []
          : [
              {
                story,
                token,
                ttl,
                renewedAt: ttl < 0 ? undefined : now - Math.max(0, claimMillis - ttl),
              },
            ],
      ),
      // A count that cannot be read is taken as spent.
      fixes: new Map(
        Arr.chunksOf(fixes, 2).map(([story, text]) => [
          story,
          Option.getOrElse(decodeAttempts(text), () => ({ count: Infinity, at: now })),
        ]),
      ),
    }
    return stored
  })

  return {
    ids: scan(keys.prd("")),

    read: Effect.fnUntraced(function* (ids: ReadonlyArray<string>) {
      const only = ids.length === 1 ? `${ids[0]}:` : ""
      // A story's id may hold colons, and a loop's may not.
      const claimed = (yield* scan(`agent-loop:claim:${only}`)).map((rest) =>
        (only + rest).split(":"),
      )
      const byLoop = Group.byKey(claimed.map(([id, ...story]) => [id, story.join(":")]))
      return yield* Effect.forEach(ids, (id) => readOne(id, byLoop.get(id) ?? []), {
        concurrency: 64,
      })
    }),

    /** `None` while another holds it. It is released with the scope, or expires after its holder's death. */
    lock: (id: string, millis: number) =>
      Effect.acquireRelease(
        Effect.gen(function* () {
          const token = randomUUID()
          const reply = yield* redis.use((client) =>
            client.set(keys.lock(id), token, "PX", millis, "NX"),
          )
          return Option.liftPredicate({ id, token }, () => reply !== null)
        }),
        Effect.transposeMapOption(({ token }) =>
          Effect.ignore(redis.script(...Scripts.unlock)([keys.lock(id)], [token])),
        ),
      ),

    /**
     * Counts an attempt and deletes `claims`, in one step. It does nothing, and says false, if the lock was lost, if
     * one of them was taken over or renewed, or if one of `unclaimed` has been claimed.
     */
    begin: (
      { id, token }: Lock,
      attempt: Attempts & { readonly subject: string; readonly keptMillis: number },
      claims: ReadonlyArray<Claim> = [],
      unclaimed: ReadonlyArray<string> = [],
    ) => {
      const expected = [...claims, ...unclaimed.map((story) => ({ story, token: "", ttl: -2 }))]
      const { subject, keptMillis, ...record } = attempt
      return redis.script(...Scripts.begin)(
        [keys.lock(id), keys.fixes(id), ...expected.map(({ story }) => keys.claim(id, story))],
        [
          token,
          subject,
          JSON.stringify(record),
          keptMillis,
          ...expected.flatMap(({ token, ttl }) => [token, ttl]),
        ],
      )
    },

    /** Takes back a `begin` whose event could not be sent. */
    undo: (id: string, subject: string, { claims, fixes }: Stored) =>
      redis.script(...Scripts.undo)(
        [keys.fixes(id), ...claims.map(({ story }) => keys.claim(id, story))],
        [
          subject,
          JSON.stringify(fixes.get(subject)) ?? "",
          ...claims.flatMap(({ token, ttl }) => [token, ttl]),
        ],
      ),

    /** Deletes all that Redis holds of a loop, and leaves `prd` as its PRD if one is given. */
    clear: (id: string, claims: ReadonlyArray<Claim>, prd = "") =>
      redis.script(...Scripts.clear)(
        [
          keys.states,
          keys.prd(id),
          keys.progress(id),
          keys.fixes(id),
          ...claims.map(({ story }) => keys.claim(id, story)),
        ],
        [id, prd],
      ),

    /** The loops for which the watchdog remembers a state. */
    watched: redis.use((client) => client.hkeys(keys.states)),

    /** Remembers a state, or forgets it for "", and gives the one before. Of two watchdogs, one sees the change. */
    swapState: (id: string, state: string) =>
      redis.script(...Scripts.swap)([keys.states], [id, state]),
  }
})

export class Store extends Effect.Service<Store>()("lanekeeper/loop/Store", { scoped: make }) {}
