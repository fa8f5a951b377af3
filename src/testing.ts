// `lanekeeper/testing` gives the service from a script, so that a caller's tests need no agent CLI.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Struct from "effect/Struct"
import { AuthRequired, Pending } from "./core/Errors.js"
import type { Outcome } from "./core/Result.js"
import { Lanekeeper, type Operations } from "./Lanekeeper.js"
import * as Outcomes from "./testing/Outcomes.js"

type Name = keyof Operations
type Given<K extends Name> = Parameters<Operations[K]>[0]
type Reply<K extends Name> = Effect.Effect<
  Effect.Effect.Success<ReturnType<Operations[K]>>,
  Effect.Effect.Error<ReturnType<Operations[K]>>
>

/** The reply to one call. Its type allows only what the real method could give. */
export type Step<K extends Name> = Reply<K> | ((options: Given<K>) => Reply<K>)

/** Each method has either one step for all its calls, or a list with one step for each call. */
export type Script = { readonly [K in Name]?: Step<K> | ReadonlyArray<Step<K>> }

/** One call of the service. Checking `method` narrows the type of `options`. */
export type Call<Of extends Name = Name> = {
  [K in Of]: { readonly method: K; readonly options: Given<K> }
}[Of]

export interface Scripted {
  readonly layer: Layer.Layer<Lanekeeper>
  /** The calls so far, in order. */
  readonly calls: ReadonlyArray<Call>
}

type Methods<Of extends Name> = { [K in Of]?: (options: Given<K>) => Reply<K> }

const isList: <A>(steps: A | ReadonlyArray<A>) => steps is ReadonlyArray<A> = Array.isArray

/**
 * A call that the script does not cover is a defect, so no error handler under test can hide it.
 */
export const scripted = (script: Script): Scripted => {
  const calls: Array<Call> = []
  const methods: Methods<Name> = {}
  for (const method of Struct.keys(script)) addMethod(methods, method, script, calls)
  // A script cannot know the type that each call's schema gives `data.json`.
  return { calls, layer: Layer.mock(Lanekeeper, methods as Partial<Operations>) }
}

const empty: Partial<Record<Name, Pick<Outcome, "data" | "evidence">>> = Outcomes.empty

const fillIn = <O>(method: Name, outcome: O & Partial<Outcome>): O => {
  const { data, evidence } = structuredClone(empty[method]) ?? {}
  // An answer with a schema holds its JSON as text too.
  const text = outcome.data && "json" in outcome.data && { text: JSON.stringify(outcome.data.json) }
  return {
    ...outcome,
    data: { ...data, ...text, ...outcome.data },
    evidence: { ...evidence, ...outcome.evidence },
  }
}

/** Adds a method that notes each call and plays its step. `K` ties the steps to that method. */
const addMethod = <K extends Name>(
  methods: Methods<K>,
  method: K,
  script: Script,
  calls: Array<Call<K>>,
): void => {
  const steps: Step<K> | ReadonlyArray<Step<K>> | undefined = script[method]
  let count = 0
  methods[method] = (options) =>
    Effect.suspend(() => {
      calls.push({ method, options })
      count++
      const step = isList(steps) ? steps[count - 1] : steps
      if (step === undefined) {
        return Effect.dieMessage(`The script has no step for call ${count} of ${method}.`)
      }
      const reply: Reply<K> = Effect.isEffect(step) ? step : step(options)
      return Effect.map(reply, (outcome) =>
        fillIn(method, outcome as typeof outcome & Partial<Outcome>),
      )
    })
}

const lane = "scripted"

/** A success with these parts. `scripted` fills in the others, as zeros and empty lists. */
export const ok = <O extends Outcome>(
  data?: NoInfer<Partial<O["data"]>>,
  rest?: NoInfer<
    Partial<Pick<O, "lane" | "concern"> & { readonly evidence: Partial<O["evidence"]> }>
  >,
): Effect.Effect<O> => Effect.succeed({ lane, data: data ?? {}, evidence: {}, ...rest } as O)

export const signedOut = (): Effect.Effect<never, AuthRequired> =>
  new AuthRequired({
    reason: "auth_required",
    lane,
    guidance: `${lane} is signed out.`,
    command: `${lane} login`,
  })

export const pending = (
  seconds: number,
  reason: Pending["reason"] = "quota",
): Effect.Effect<never, Pending> =>
  new Pending({
    reason,
    lane,
    guidance: `Try again in ${seconds}s.`,
    evidence: { retry_after_seconds: seconds },
  })
