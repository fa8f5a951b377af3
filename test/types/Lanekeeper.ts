// Compiled against the built declarations by test/index.test.ts, and never run.
import { Duration, Effect, type Layer, Schema, type Types } from "effect"
import {
  type ConfigInput,
  type FailedAttempt,
  type InvalidInput,
  type Lanekeeper,
  type LanekeeperError,
  type Options,
  Pending,
  type Reason,
  TimedOut,
  type VersionDrift,
} from "lanekeeper"
import * as Testing from "lanekeeper/testing"
import { z } from "zod"

declare const lanekeeper: Lanekeeper["Type"]
declare const same: <A, B>(proof: Types.Equals<A, B>) => void

type Call<K extends keyof typeof lanekeeper> = ReturnType<(typeof lanekeeper)[K]>
type TagOf<E> = E extends LanekeeperError ? E["_tag"] : "not one of ours"
type Tag = TagOf<LanekeeperError>
type Basic = "ResourceFailed" | "InvalidInput"

// A new method does not compile until it has a row here.
interface Errors {
  preflight: Tag
  run: Tag
  batch: Tag
  delegate: Tag
  summarize: Tag
  probe: Exclude<Tag, "RunFailed">
  pin: Exclude<Tag, "AuthRequired" | "Pending" | "RunFailed">
  wikiSync: Basic | "AuthRequired" | "Pending" | "CleanupUnverified"
  wikiPublish: Basic | "Pending" | "CleanupUnverified"
  exec: Exclude<Tag, "VersionDrift" | "IsolationViolated">
  sweep: Basic | "CleanupUnverified"
  health: Basic
  status: Basic | "CleanupUnverified"
  init: Basic | "LaneUnavailable"
  reset: Basic
  alertTest: "InvalidInput"
  alertSend: Basic
  diagnoseLoops: Basic
  loopStatus: Basic
  restartLoop: Basic
  nukeLoops: Basic
  checkLoops: Basic
  watchLoops: "InvalidInput"
}

same<{ [K in keyof Errors]: TagOf<Effect.Effect.Error<Call<K>>> }, Errors>(true)
same<keyof typeof lanekeeper, keyof Errors>(true)
same<Effect.Effect.Context<Call<keyof Errors>>, never>(true)
same<typeof Lanekeeper.layer, Layer.Layer<Lanekeeper, InvalidInput>>(true)
same<Effect.Effect.Success<Call<"run">>["data"]["text"], string>(true)
type JsonOf<Run> = Run extends Effect.Effect<{ data: { json?: infer A } }, unknown> ? A : never
const dated = lanekeeper.run({ prompt: "When?", schema: Schema.Struct({ on: Schema.Date }) })
same<JsonOf<typeof dated>, { readonly on: Date }>(true)
const counted = lanekeeper.run({ prompt: "How many?", schema: z.object({ count: z.number() }) })
same<JsonOf<typeof counted>, { count: number }>(true)
const untyped = lanekeeper.run({ prompt: "What?", schema: { type: "object" } })
same<JsonOf<typeof untyped>, unknown>(true)
same<Effect.Effect.Success<Call<"wikiSync">>["data"]["pages"]["added"], number>(true)

const handled = lanekeeper.wikiSync({ docs: "docs", out: "wiki" }).pipe(
  Effect.catchTag("AuthRequired", ({ reason }) => {
    same<typeof reason, "auth_required" | "auth_canary_timeout" | "keyring_unavailable">(true)
    return Effect.void
  }),
  Effect.catchTag("Pending", ({ evidence }) => Effect.sleep(evidence.retry_after_seconds * 1000)),
)
same<Effect.Effect.Error<typeof handled>["_tag"], Basic | "CleanupUnverified">(true)

// @ts-expect-error: health launches nothing.
Effect.catchTag(lanekeeper.health(), "AuthRequired", () => Effect.void)
// @ts-expect-error: a bare number could be seconds or milliseconds.
lanekeeper.run({ prompt: "hi", timeout: 30 })
// @ts-expect-error: there is no such option.
lanekeeper.run({ prompt: "hi", lanes: ["agy"] })

Testing.scripted({
  run: [
    Testing.pending(1),
    ({ prompt }) => Testing.ok({ text: prompt }, { evidence: { tool_calls_denied: 1 } }),
  ],
  preflight: Testing.ok(),
  health: Testing.ok({ healthy: true }),
})
// @ts-expect-error: a script can fail only as the method does.
Testing.scripted({ health: Testing.signedOut() })
// @ts-expect-error: and succeed only with its data.
Testing.scripted({ run: Testing.ok({ healthy: true }) })
// @ts-expect-error: in a list too.
Testing.scripted({ run: [Testing.ok({ text: 1 })] })

declare const error: LanekeeperError
same<NonNullable<typeof error.data.pages>["added"], number>(true)
same<typeof error.data.exit_code, number | undefined>(true)
same<typeof error.evidence.attempts, ReadonlyArray<FailedAttempt> | undefined>(true)
same<FailedAttempt["reason"], Reason>(true)
same<Pending["retryAfter"], Duration.Duration>(true)
same<NonNullable<VersionDrift["pinned"]>["sha256"], string>(true)

// Release 0.1.0 let a caller read any key, and build an error from its evidence.
same<typeof error.evidence.auth_marker, unknown>(true)
new Pending({ reason: "quota", guidance: "g", evidence: { retry_after_seconds: 1, mine: true } })
new TimedOut({ reason: "outer_timeout", guidance: "g", data: { mine: true } })
new Pending({ reason: "quota", guidance: "g", retryAfter: Duration.seconds(1) })
// @ts-expect-error: it must say how long to wait.
new Pending({ reason: "quota", guidance: "g" })
// @ts-expect-error: that reason belongs to another class.
new TimedOut({ reason: "quota", guidance: "g" })

export const config: ConfigInput = {
  lanes: { agy: { timeout: "5m", grace: 2, retry_budget: Duration.zero } },
}
// @ts-expect-error: that is no duration.
export const wrongConfig: ConfigInput = { lanes: { agy: { timeout: true } } }
same<Options.Run["timeout"], Duration.Duration | string | undefined>(true)

for (const call of Testing.scripted({}).calls) {
  if (call.method === "run") same<typeof call.options.prompt, string>(true)
}

same<typeof Options.Run.Type.timeout, Duration.Duration | undefined>(true)
new TimedOut({
  reason: "outer_timeout",
  guidance: "g",
  data: { pages: 3 },
  evidence: { attempts: 3 },
})
