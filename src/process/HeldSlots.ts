// The slots that the current fiber holds, as a guarded run needs to know them. Its guardian keeps
// them taken if the supervisor is killed, and its child may borrow them for a nested call.
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import type * as Scope from "effect/Scope"
import type { Environment } from "../core/Host.js"
import * as Owner from "../core/Owner.js"

/** It lists the loans of every run around a process, the innermost first, with spaces between. */
export const variable = "LANEKEEPER_SLOTS"

export interface HeldSlot {
  readonly lane: string
  /** The name under which a nested call can borrow the slot. */
  readonly loan: string | undefined
  /** Keeps the slot taken while this `Owner` lives. */
  readonly keepFor: (owner: string) => Effect.Effect<void>
}

// A service can be provided only around an effect, and a slot is held for the rest of a scope.
const current = FiberRef.unsafeMake<ReadonlyArray<HeldSlot>>([])

export const all: Effect.Effect<ReadonlyArray<HeldSlot>> = FiberRef.get(current)

/** Counts the slot as this fiber's, and its children's, until the scope closes. */
export const add = (slot: HeldSlot): Effect.Effect<void, never, Scope.Scope> =>
  Effect.locallyScopedWith(current, (held) => [slot, ...held])

/** Keeps the slots taken for as long as this guardian lives, which outlasts the run's processes. */
export const keepFor = Effect.fnUntraced(function* (guardianPid: number): Effect.fn.Return<void> {
  for (const slot of yield* all) yield* Effect.flatMap(Owner.of(guardianPid), slot.keepFor)
})

/** A loan's name becomes a path in the state folder, so nothing else may pass for one. */
const loanName = /^\w[\w.-]{0,80}(?:\/\w[\w-]{0,120})+$/

/** The loans that the runs around this process offer. Some may be over. */
export const loansIn = (env: Environment): ReadonlyArray<string> =>
  (env[variable] ?? "").split(" ").filter((loan) => loanName.test(loan))

/** The variable for a child, which offers it our own slots and those that we were offered. */
export const forChild = (env: Environment): Effect.Effect<Readonly<Record<string, string>>> =>
  Effect.map(all, (held) => {
    const loans = [...held.flatMap(({ loan }) => loan ?? []), ...loansIn(env)]
    return loans.length === 0 ? {} : { [variable]: loans.join(" ") }
  })
