// `--wait`: the lanes that are pending, and which of them to sleep for.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Durations from "../core/Durations.js"
import type { LanekeeperError, Pending } from "../core/Errors.js"

export interface Turn<L> {
  readonly lane: L
  /** Completes when the lane may be tried. */
  readonly due: Effect.Effect<void>
}

export interface Room<L> {
  /** Notes how a lane failed. Only a pending one is waited for. */
  readonly admit: (lane: L, error: LanekeeperError) => Effect.Effect<void>
  /** The lane that is due first, unless that is further off than the time that is left. */
  readonly next: Effect.Effect<Option.Option<Turn<L>>>
}

export const room = <L extends { readonly name: string }>(
  limit: Duration.DurationInput = 0,
): Effect.Effect<Room<L>> =>
  Effect.sync(() => {
    const waiting = new Map<L, { readonly at: number; readonly reason: Pending["reason"] }>()
    let left = Duration.toMillis(limit)
    return {
      admit: (lane, error) =>
        Effect.map(Clock.currentTimeMillis, (now) => {
          if (error._tag !== "Pending") return
          const millis = error.evidence.retry_after_seconds * 1000
          // A slot can come free at any moment, so it is worth a last look when the time is up.
          waiting.set(lane, {
            at: now + Math.min(millis, error.reason === "concurrency" ? left : millis),
            reason: error.reason,
          })
        }),
      next: Effect.map(Clock.currentTimeMillis, (now) => {
        const [first] = [...waiting].sort(([, a], [, b]) => a.at - b.at)
        if (first === undefined || left <= 0 || first[1].at - now > left) return Option.none()
        const [lane, { at, reason }] = first
        const pause = Math.max(at - now, 0)
        waiting.delete(lane)
        // Lanes that take longer to fail than they ask us to wait must not go round for ever.
        left -= Math.max(pause, 1000)
        const notice = Effect.logWarning(
          `Waiting ${Durations.format(pause)} for ${lane.name} (${reason}).`,
        )
        return Option.some({ lane, due: Effect.zipRight(notice, Effect.sleep(pause)) })
      }),
    }
  })
