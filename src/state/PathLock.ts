// Keeps two jobs on this machine from writing the same file or folder. The lock puts nothing beside
// what it protects, where it could be committed or left behind.
import { createServer, type Server } from "node:net"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { Pending, type ResourceFailed } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import { LocalSlots } from "./Slots.js"

interface SocketLock {
  readonly server: Server
  readonly wasFree: boolean
}

/**
 * Takes a name in Linux's abstract socket namespace for the scope, and says whether it was free.
 * Such a name has one holder, and the kernel frees it when the holder dies.
 */
const takeSocketName = (name: string): Effect.Effect<boolean, never, Scope.Scope> => {
  const listen = Effect.async<SocketLock>((resume) => {
    const server = createServer((socket) => socket.destroy()).unref()
    const settle = (wasFree: boolean) => resume(Effect.succeed({ server, wasFree }))
    server.on("error", (error) => settle(!error.message.includes("EADDRINUSE")))
    server.listen({ path: `\0lanekeeper-${name}`, exclusive: true }, () => settle(true))
  })
  const close = ({ server }: SocketLock) => Effect.sync(() => server.close())
  return Effect.map(Effect.acquireRelease(listen, close), ({ wasFree }) => wasFree)
}

export type Services = Host | LocalSlots | Scope.Scope

/**
 * The lock has two halves. The slot holds across containers that share a state folder. The socket's
 * name holds across state folders, such as cron's and a shell's.
 */
const takeBothHalves = Effect.fnUntraced(function* (
  name: string,
  guidance: string,
): Effect.fn.Return<void, Pending | ResourceFailed, Services> {
  const { platform } = yield* Host
  const slots = yield* LocalSlots
  const hasSlot = yield* slots.take(name, 1)
  const isLocked = hasSlot && platform === "linux" ? yield* takeSocketName(name) : hasSlot
  if (isLocked) return
  return yield* new Pending({ reason: "concurrency", guidance, retryAfter: Duration.seconds(60) })
})

/**
 * Holds the lock of this name for the scope, and waits up to `wait` for it. `guidance` says who
 * else has it.
 */
export const take = (
  name: string,
  guidance: string,
  wait: Duration.Duration = Duration.zero,
): Effect.Effect<void, Pending | ResourceFailed, Services> => {
  // A failed attempt has its own scope closed at once, so that no half is kept during the wait.
  const attempt = Effect.flatMap(Effect.scope, (outer) =>
    Scope.fork(outer, ExecutionStrategy.sequential),
  ).pipe(
    Effect.flatMap((scope) =>
      takeBothHalves(name, guidance).pipe(
        Scope.extend(scope),
        Effect.onError(() => Scope.close(scope, Exit.void)),
      ),
    ),
  )
  return Effect.retry(attempt, {
    while: (error) => error._tag === "Pending" && !Duration.isZero(wait),
    schedule: Schedule.upTo(Schedule.spaced("250 millis"), wait),
  })
}
