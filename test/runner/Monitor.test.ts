// Preflight and run against a scripted child and a test clock. The expected verdict is worked out
// from the script alone, by the rules in docs/preflight.md.
import { NodeFileSystem } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import {
  Clock,
  Context,
  Deferred,
  Effect,
  Exit,
  Fiber,
  FastCheck as fc,
  Option,
  Schema,
  Stream,
  TestClock,
} from "effect"
import { Host } from "../../src/core/Host.js"
import { LaneSettings } from "../../src/core/Settings.js"
import { agy } from "../../src/lanes/agy/Agy.js"
import * as Layout from "../../src/lanes/agy/Layout.js"
import { endOfStop } from "../../src/lanes/agy/Profile.js"
import { Guardian } from "../../src/process/Guardian.js"
import * as RunClock from "../../src/process/RunClock.js"
import * as Binary from "../../src/runner/Binary.js"
import * as Preflight from "../../src/runner/Preflight.js"
import * as Run from "../../src/runner/Run.js"
import { Ledger } from "../../src/state/Ledger.js"
import { Slots } from "../../src/state/Slots.js"
import {
  Cooldowns,
  KnownBinaries,
  Pins,
  RefusedTokens,
  ShortPromptRefusals,
} from "../../src/state/Stores.js"

const settings = Schema.decodeSync(LaneSettings)({
  bin: process.execPath,
  timeout: "10s",
  canary_timeout: "30s",
})
const lane = { name: "agy", kind: agy, settings }
const [startup, outer, signInWait, timeToExit] = [30_000, 40_000, 3000, 2000]

const layout = Layout.inFolder("/run")
const conversationId = "3f0c1a52-7b1e-4c55-9d0a-5b6f0e2c9a11"
const stopEvent = JSON.stringify({
  conversationId,
  terminationReason: "NO_TOOL_CALL",
  fullyIdle: true,
  error: "",
  workspacePaths: [],
  transcriptPath: layout.transcript(conversationId),
  artifactDirectoryPath: layout.artifacts(conversationId),
})
const transcript = JSON.stringify({
  source: "MODEL",
  type: "PLANNER_RESPONSE",
  status: "DONE",
  content: "OK",
})

const glog = (message) => ["log", `I1121 03:14:25.274370       1 printmode.go:415] ${message}\n`]
const lines = {
  success: glog("Print mode: silent auth succeeded"),
  required: glog("Print mode: silent auth failed"),
  offline: glog("token refresh failed due to network error: dial tcp"),
  noise: glog("error getting token source: You are not logged into Antigravity. 日本語"),
  quoted: glog('HandleUserInput called with text: "Print mode: silent auth succeeded"'),
  request: ["stderr", "Authentication required. Please visit the URL to log in:\r\n"],
  timeout: glog("Print mode: print timeout after 10s with turn in progress"),
  stop: ["stops", `${stopEvent}\n${endOfStop}\n`],
  result: ["stdout", '{"event":"result","result":{"status":"SUCCESS","response":"OK"}}\n'],
  chatter: ["stderr", "loading plugins…\n"],
}

// Times end in 1 to 9 and are unique in that digit, so that no two events, and no event and
// deadline, coincide.
const scripts = fc
  .array(
    fc.record({
      what: fc.constantFrom(
        ...Object.keys(lines),
        "stop",
        "result",
        "stop",
        "result",
        "exit",
        "exit",
      ),
      at: fc.oneof(fc.nat(400), fc.nat(4500)),
      cuts: fc.uniqueArray(fc.integer({ min: 1, max: 15 }), { maxLength: 2 }),
    }),
    { maxLength: 6 },
  )
  .map((events) =>
    events
      .map((event, index) => ({ ...event, at: event.at * 10 + index + 1 }))
      .sort((a, b) => a.at - b.at),
  )

/**
 * Each line in up to three pieces, cut anywhere, even in a character. The last piece comes at the
 * line's time.
 */
const chunksOf = (script) =>
  script.flatMap(({ what, at, cuts }, index) => {
    const code = script.slice(0, index).some((earlier) => earlier.what === "result") ? 0 : 1
    if (what === "exit") return [{ at, event: { _tag: "Exited", exit: { code, signal: null } } }]
    const [source, text] = lines[what]
    const bytes = Buffer.from(text)
    const ends = [...cuts.map((cut) => bytes.length - cut).sort((a, b) => a - b), bytes.length]
    const early = Math.ceil(((script[index - 1]?.at ?? 0) + at) / 2)
    return ends.map((end, piece) => ({
      at: end === bytes.length ? at : early,
      event: { _tag: "Output", source, bytes: bytes.subarray(ends[piece - 1] ?? 0, end) },
    }))
  })

const expected = (script, canary) => {
  const seen = {}
  let trouble = "exit_code"
  const signIn = () => (seen.offline ? "network" : "auth_required")
  const passed = () => seen.success || seen.result
  const asking = () => seen.request && !passed()
  const judged = () => (seen.stops === 1 ? "ok" : "stop_event_count")

  const deadline = (firstByte) => {
    const alive = seen.success || seen.request || seen.chatter || firstByte < startup
    const limit = canary
      ? [startup, "auth_canary_timeout"]
      : alive
        ? [outer, "outer_timeout"]
        : [startup, "startup_hang"]
    if (seen.stop && seen.result)
      return [Math.min(Math.max(seen.stop, seen.result) + timeToExit, outer), judged()]
    return asking() && seen.request + signInWait < limit[0]
      ? [seen.request + signInWait, signIn()]
      : limit
  }
  const atExit = () => {
    if (seen.result) return judged()
    if (seen.success) return trouble
    return asking() || seen.offline ? signIn() : canary ? "canary_failed" : "exit_code"
  }

  const firstByte = chunksOf(script).find(({ event }) => event.source === "stdout")?.at
  for (const { what, at } of [...script, { at: Number.POSITIVE_INFINITY }]) {
    const [due, reason] = deadline(firstByte <= at ? firstByte : undefined)
    if (at > due) return { at: due, reason }
    if (canary && (what === "success" || what === "result")) return { at, reason: "ok" }
    if (what === "required" && !passed()) return { at, reason: signIn() }
    if (what === "timeout") return { at, reason: "inner_timeout" }
    if (what === "exit") return { at, reason: atExit() }
    if (what === "offline" && seen.required) continue
    seen[what] ??= at
    if (what === "stop") seen.stops = (seen.stops ?? 0) + 1
    // Once signed in, a crash is put down to the trouble that the log has shown since, if any.
    if (what === "success") trouble = "exit_code"
    if (what === "offline" || what === "required") trouble = signIn()
  }
}

const play = (
  script,
  operation,
  { cleanup = { status: "verified" }, interruptAt = undefined, stall = undefined } = {},
) =>
  Effect.gen(function* () {
    const held = new Set()
    const rows = []
    const hold = (name) =>
      Effect.acquireRelease(
        Effect.sync(() => held.add(name)),
        () => Effect.sync(() => held.delete(name)),
      )
    const launched = yield* Deferred.make()
    const stopped = yield* Deferred.make()
    const stop = Effect.flatMap(Clock.currentTimeMillis, (now) => Deferred.succeed(stopped, now))
    // What happens during a stall is delivered at its end, and only after the timers have fired.
    const isStalled = (at) => stall !== undefined && at >= stall.from && at <= stall.to
    const catchUp = Effect.flatMap(Clock.currentTimeMillis, (now) =>
      isStalled(now) ? Effect.sleep(stall.to + 1 - now) : Effect.void,
    )
    const clock = RunClock.make({ suspendedMillis: Effect.succeed(0), catchUp })
    const events = Stream.fromIterable(chunksOf(script)).pipe(
      Stream.mapEffect(({ at, event }) =>
        Effect.as(
          Effect.flatMap(Clock.currentTimeMillis, (now) =>
            Effect.sleep((isStalled(at) ? stall.to : at) - now),
          ),
          event,
        ),
      ),
      Stream.takeUntil(({ _tag }) => _tag === "Exited"),
      Stream.interruptWhen(Deferred.await(stopped)),
    )
    let staged = []
    const guarded = {
      folder: "/run",
      writeEntries: (entries) => Effect.sync(() => (staged = entries)),
      listEntries: Effect.sync(() => staged),
      read: () => Effect.succeedSome(transcript),
      startMerged: () => Effect.as(Deferred.succeed(launched, undefined), { events, stop, clock }),
      close: Effect.succeed(cleanup),
    }
    const identity = yield* Binary.identityOf(process.execPath)
    const nothing = { get: () => Effect.succeedNone }
    const services = Context.empty().pipe(
      Context.add(Guardian, { open: () => Effect.as(hold("guarded"), guarded) }),
      Context.add(Slots, {
        take: () => Effect.as(hold("slot"), true),
        anyFree: () => Effect.succeed(true),
      }),
      Context.add(Ledger, {
        ready: Effect.void,
        append: (row) => Effect.sync(() => rows.push(row)),
      }),
      Context.add(KnownBinaries, {
        get: () => Effect.succeedSome({ identity, version: "1.5.6", sha256: "" }),
      }),
      Context.add(Pins, nothing),
      Context.add(Cooldowns, nothing),
      Context.add(ShortPromptRefusals, nothing),
      Context.add(RefusedTokens, { set: () => Effect.void, remove: () => Effect.void }),
    )

    const fiber = yield* operation.pipe(
      Effect.match({ onSuccess: () => "ok", onFailure: ({ reason }) => reason }),
      Effect.provide(services),
      Effect.provide([Host.layerWith({ HOME: "/nonexistent" }), NodeFileSystem.layer]),
      Effect.fork,
    )
    // An operation that ends before its launch would otherwise be waited for until the timeout.
    const endedEarly = Effect.flatMap(Fiber.join(fiber), (reason) => Effect.dieMessage(reason))
    yield* Effect.raceFirst(Deferred.await(launched), endedEarly)
    expect(held).toEqual(new Set(["slot", "guarded"]))
    yield* TestClock.adjust(interruptAt ?? Math.max(outer, (stall?.to ?? 0) + 1))
    // By the last deadline the child has been stopped, whatever it did.
    const at = Option.getOrUndefined(yield* Effect.transposeOption(yield* Deferred.poll(stopped)))
    const exit = yield* at === undefined ? Fiber.interrupt(fiber) : Fiber.await(fiber)
    expect(held).toEqual(new Set())
    return { at, reason: Exit.getOrElse(exit, () => "interrupted"), rows }
  })

const canary = Preflight.check(lane, { canary: true })
const run = Run.answer(lane, { prompt: "hi" })

it.effect.prop(
  "a canary gives the right verdict at the moment that it is known",
  [scripts],
  ([script]) =>
    Effect.map(play(script, canary), ({ at, reason, rows }) => {
      expect({ at, reason }).toEqual(expected(script, true))
      expect(rows.map((row) => row.reason)).toEqual(reason === "ok" ? [] : [reason])
    }),
  { fastCheck: { seed: 4, numRuns: 100 } },
)

it.effect.prop(
  "a run watches for the same signs, and never calls another timeout a sign-out",
  [scripts],
  ([script]) =>
    Effect.map(play(script, run), ({ at, reason, rows }) => {
      expect({ at, reason }).toEqual(expected(script, false))
      expect(rows.map((row) => row.reason ?? row.status)).toEqual([reason])
    }),
  { fastCheck: { seed: 5, numRuns: 100 } },
)

it.effect.prop(
  "an interruption at any moment releases everything, and leaves one row",
  [scripts, fc.nat(3000)],
  ([script, tenths]) =>
    Effect.map(play(script, run, { interruptAt: tenths * 10 }), ({ reason, rows }) => {
      expect(reason === "interrupted").toBe(expected(script, false).at > tenths * 10)
      expect(rows.map((row) => row.reason ?? row.status)).toEqual([reason])
    }),
  { fastCheck: { seed: 6, numRuns: 40 } },
)

it.effect.prop(
  "a cleanup that is not clean wins over every verdict",
  [scripts, fc.constantFrom("survivor", "unverified"), fc.constantFrom(canary, run)],
  ([script, status, operation]) =>
    Effect.map(play(script, operation, { cleanup: { status } }), ({ reason }) => {
      expect(reason).toBe(`cleanup_${status}`)
    }),
  { fastCheck: { seed: 7, numRuns: 30 } },
)

const stalls = fc
  .record({ from: fc.nat(outer), length: fc.nat(2 * outer) })
  .map(({ from, length }) => ({
    from,
    to: from + length,
  }))

const inTime = fc
  .tuple(fc.nat(startup - 10), fc.nat(outer - 10))
  .map(([signedInAt, answeredAt]) => {
    const at = Math.max(signedInAt, answeredAt)
    const lines = ["stop", "result", "exit"].map((what, index) => ({
      what,
      at: at + 2 + index,
      cuts: [],
    }))
    return [{ what: "success", at: signedInAt + 1, cuts: [] }, ...lines]
  })

it.effect.prop(
  "work that ended in time is a success, however long we were kept from reading its output",
  [inTime, stalls, fc.constantFrom(canary, run)],
  ([script, stall, operation]) =>
    Effect.map(play(script, operation, { stall }), ({ reason }) => {
      expect(reason).toBe("ok")
    }),
  { fastCheck: { seed: 8, numRuns: 30 } },
)

it.effect("a run that did not end in time is ended as soon as we have caught up", () =>
  Effect.gen(function* () {
    const stall = { from: 100, to: 2 * outer }
    const script = [{ what: "chatter", at: 1, cuts: [] }]
    expect(yield* play(script, run, { stall })).toMatchObject({
      at: stall.to + 1,
      reason: "outer_timeout",
    })
  }),
)
