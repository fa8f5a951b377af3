// One sync at a time on a wiki. Nothing is put into the wiki for it, where it could be committed.
import { createServer, type Server } from "node:net"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { Pending } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import { LocalSlots } from "../state/Slots.js"

/** A name in Linux's abstract socket namespace has one holder, and is freed by the kernel when that dies. */
const takeName = (name: string) =>
  Effect.acquireRelease(
    Effect.async<readonly [Server, boolean]>((resume) => {
      const server = createServer((socket) => socket.destroy()).unref()
      server.on("error", (error) =>
        resume(Effect.succeed([server, !error.message.includes("EADDRINUSE")])),
      )
      server.listen({ path: `\0lanekeeper-${name}`, exclusive: true }, () =>
        resume(Effect.succeed([server, true])),
      )
    }),
    ([server]) => Effect.sync(() => server.close()),
  ).pipe(Effect.map(([, free]) => free))

/** The slot holds across containers that share a state folder; the name, across state folders, as cron's and a shell's. */
const take = Effect.fnUntraced(function* (wiki: string) {
  const name = `wiki-${Files.sha256(wiki).slice(0, 32)}`
  const { platform } = yield* Host
  if (
    (yield* (yield* LocalSlots).take(name, 1)) &&
    (platform !== "linux" || (yield* takeName(name)))
  )
    return
  const guidance = `Another sync is working on ${wiki}. Try again when it has ended.`
  return yield* new Pending({
    reason: "concurrency",
    guidance,
    evidence: { retry_after_seconds: 60 },
  })
})

/** Holds the wiki for the scope, waiting up to `wait` for it. */
export const hold = (wiki: string, wait: Duration.Duration = Duration.zero) =>
  Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.sequential)).pipe(
    // Half of the lock must not be kept while waiting.
    Effect.flatMap((scope) =>
      Effect.onError(Scope.extend(take(wiki), scope), () => Scope.close(scope, Exit.void)),
    ),
    Effect.retry({
      while: (error) => error._tag === "Pending" && !Duration.isZero(wait),
      schedule: Schedule.upTo(Schedule.spaced("250 millis"), wait),
    }),
  )
