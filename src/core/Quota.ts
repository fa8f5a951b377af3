// What a CLI says is left of its account's quota. Lanes read it, the state keeps it, and the runner
// and `status` act on it.
import * as Schema from "effect/Schema"

export const Window = Schema.Struct({
  /** Its length, such as `5h` or `7d`, and then the models that it covers if those are not all. */
  name: Schema.String,
  /** This runs from 0 to 1. */
  remaining: Schema.Number,
  resets_at: Schema.NullOr(Schema.Date),
})
export type Window = typeof Window.Type

export const Reading = Schema.Struct({
  /** It is empty for an account that has no windows, such as one with a key. */
  windows: Schema.Array(Window),
  /** The included quota is spent, and further use is paid for. */
  overage: Schema.Boolean,
})
export type Reading = typeof Reading.Type

/** Makes a window of a CLI's figures. Some name a reset in 1970 for a window that is unused. */
export const makeWindow = (
  name: string,
  remaining: number,
  resetsAt: number | undefined,
): Window => ({
  name,
  remaining: Math.round(Math.min(Math.max(remaining, 0), 1) * 10_000) / 10_000,
  resets_at:
    resetsAt !== undefined && resetsAt > 1e12 && resetsAt < 1e13 ? new Date(resetsAt) : null,
})

/** Nothing is known of a window once it has been reset, so it is left out. */
export const currentWindows = ({ windows }: Reading, now: number): ReadonlyArray<Window> =>
  windows.filter(({ resets_at }) => resets_at === null || resets_at.getTime() > now)

/** It rounds down, so that a share below a reserve is never shown as equal to it. */
export const percent = (share: number): string => `${Math.floor(share * 100 + 1e-9)}%`
