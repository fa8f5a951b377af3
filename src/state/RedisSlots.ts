// Keeps pools of slots in Redis. A pool is a sorted set of holders, each scored with the end of its
// lease, and its queue is a sorted set of waiters, each scored with its ticket. Each of them also
// has a key with its record, which expires with its lease.
import * as Os from "node:os"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { ResourceFailed } from "../core/Errors.js"
import * as Owner from "../core/Owner.js"
import * as Pools from "./Pools.js"
import * as Redis from "./Redis.js"

const poolKey = (pool: string) => `${Redis.keyPrefix}:slots:${pool}`
const queueKey = (pool: string) => `${Redis.keyPrefix}:queue:${pool}`
const holderKey = (member: string) => `${Redis.keyPrefix}:holder:${member}`
const waiterKey = (member: string) => `${Redis.keyPrefix}:waiter:${member}`

const memberOf = (id: string) => `${Os.hostname()}:${process.pid}:${id}`
const idOf = (member: string) => member.slice(member.lastIndexOf(":") + 1)

// Each script has a pool and its queue as its keys. Nobody looks at a loan after its lender has
// gone, so its key has to expire by itself.
const prelude = `
  local pool, queue = KEYS[1], KEYS[2]
  ${Redis.readClock}
  local function hold(member, lease, record)
    redis.call('ZADD', pool, now + lease, member)
    redis.call('SET', '${holderKey("")}' .. member, record, 'PX', lease)
    if string.find(pool, '/', 1, true) then redis.call('PEXPIRE', pool, lease) end
  end`

const renewScript = `${prelude}
  hold(ARGV[1], ARGV[2], ARGV[3])
  return 1`

// The script returns nothing if a slot is free for the caller, and takes that slot if it is given a
// member. Otherwise it returns the waiters that come first. A ticket keeps the member in the queue.
const lookScript = `${prelude}
  local size, member, lease, holding = tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
  local ticket, waiting = ARGV[5], ARGV[6]
  redis.call('ZREMRANGEBYSCORE', pool, '-inf', now)
  if ticket then
    redis.call('ZADD', queue, ticket, member)
    redis.call('PEXPIRE', queue, ${Pools.waiterLeaseMillis})
    redis.call('SET', '${waiterKey("")}' .. member, waiting, 'PX', ${Pools.waiterLeaseMillis})
  end

  local ahead = {}
  while #ahead < size do
    local waiter = redis.call('ZRANGE', queue, #ahead, #ahead)[1]
    if waiter == nil or waiter == member then break end
    if redis.call('EXISTS', '${waiterKey("")}' .. waiter) == 1 then
      ahead[#ahead + 1] = waiter
    else
      redis.call('ZREM', queue, waiter)
    end
  end
  if redis.call('ZCARD', pool) + #ahead >= size then return ahead end

  if member then
    redis.call('ZREM', queue, member)
    hold(member, lease, holding)
  end
  return false`

const holdersScript = `${prelude}
  return redis.call('ZRANGEBYSCORE', pool, now + 1, '+inf')`

const renewalsPerLease = 6

const isDead = (member: string) =>
  Effect.map(Owner.liveness(idOf(member)), (liveness) => liveness === "dead")

export const make = (redis: Redis.Connection, lease: Duration.Duration): Pools.Pools => {
  const Members = Schema.Array(Schema.String)
  const runLook = redis.script(lookScript, Schema.OptionFromNullOr(Members))
  const runRenew = redis.script(renewScript, Schema.Number)
  const readHolders = redis.script(holdersScript, Members)
  const keysOf = (pool: string) => [poolKey(pool), queueKey(pool)]
  const renewEvery = Duration.unsafeDivide(lease, renewalsPerLease)

  /** What is left of a lease when its holder is killed must outlast the holder's processes. */
  const leaseMillisOf = ({ linger }: Pools.Request) =>
    Math.ceil(Duration.toMillis(Duration.max(lease, Duration.sum(linger, renewEvery))))

  const remove = (setKey: string, recordKey: string, member: string) =>
    redis.use((client) => Promise.all([client.zrem(setKey, member), client.del(recordKey)]))

  const leave = (pool: string, member: string) => remove(queueKey(pool), waiterKey(member), member)

  /** A waiter that has died on this machine is removed at once, without the wait for its lease. */
  const lookPastDead = Effect.fnUntraced(function* (
    pool: string,
    args: ReadonlyArray<string | number>,
  ): Effect.fn.Return<Option.Option<Pools.Refusal>, ResourceFailed> {
    while (true) {
      const ahead = yield* runLook(keysOf(pool), args)
      if (Option.isNone(ahead)) return Option.none()
      const dead = yield* Effect.filter(ahead.value, isDead)
      if (dead.length === 0) return Option.some({ ahead: ahead.value.length })
      for (const member of dead) yield* leave(pool, member)
    }
  })

  const look = Effect.fnUntraced(function* (
    request: Pools.Request,
    id: string,
    place: readonly [] | readonly [ticket: number, record: string],
  ): Effect.fn.Return<Either.Either<Pools.Slot, Pools.Refusal>, ResourceFailed, Scope.Scope> {
    const { pool, size } = request
    const member = memberOf(id)
    const record = yield* Pools.describe(request)
    const holder = [member, leaseMillisOf(request), record]
    const refusal = yield* lookPastDead(pool, [size, ...holder, ...place])
    if (Option.isSome(refusal)) return Either.left(refusal.value)

    // A holder whose lease lapsed in an outage is still at work, so it is counted again however
    // full the pool is.
    const renew = Effect.catchAll(runRenew(keysOf(pool), holder), ({ guidance }) =>
      Effect.logWarning(`A slot's lease was not renewed. ${guidance}`),
    )
    const release = Effect.ignoreLogged(remove(poolKey(pool), holderKey(member), member))
    yield* Pools.holdForScope(renewEvery, renew, release)
    return Either.right({ loan: Pools.loanOf(pool, id), keepFor: () => Effect.void })
  }, Effect.uninterruptible)

  const take = (request: Pools.Request) =>
    Effect.flatMap(Pools.newId, (id) => look(request, id, []))

  // A ticket is Redis's time in microseconds, so it keeps its worth if Redis loses the queue.
  const nextTicket = Effect.map(
    redis.use((client) => client.time()),
    ([seconds, micros]) => Number(seconds) * 1_000_000 + Number(micros),
  )

  const join: Pools.Queue["join"] = Effect.fnUntraced(function* (request, earlierTicket) {
    const ticket = earlierTicket ?? (yield* nextTicket)
    const id = yield* Pools.newId
    const record = yield* Pools.describe(request)
    yield* Effect.addFinalizer(() => Effect.ignoreLogged(leave(request.pool, memberOf(id))))
    return { ticket, look: look(request, id, [ticket, record]) }
  })

  const isHeld = Effect.fnUntraced(function* (pool: string, id: string) {
    const holders = yield* readHolders(keysOf(pool))
    const member = holders.find((holder) => idOf(holder) === id)
    return member !== undefined && !(yield* isDead(member))
  })

  const anyFree = (pool: string, size: number) =>
    Effect.map(lookPastDead(pool, [size]), Option.isNone)

  const claimants = Effect.fnUntraced(function* (
    members: ReadonlyArray<string>,
    keyOf: (member: string) => string,
  ) {
    const live = yield* Effect.filter(members, isDead, { negate: true })
    if (live.length === 0) return []
    return Pools.claimantsIn(yield* redis.use((client) => client.mget(live.map(keyOf))))
  })

  const list = Effect.fnUntraced(function* (pool: string) {
    const holders = yield* readHolders(keysOf(pool))
    const waiters = yield* redis.use((client) => client.zrange(queueKey(pool), 0, -1))
    return {
      holders: yield* claimants(holders, holderKey),
      waiters: yield* claimants(waiters, waiterKey),
    }
  })

  return Pools.fromQueue({ take, join, isHeld, list }, anyFree)
}
