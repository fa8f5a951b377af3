// The limits of `exec`, and the reading of a failed command's last lines, with no process.
import { expect, it } from "@effect/vitest"
import {
  Clock,
  Deferred,
  Duration,
  Effect,
  Fiber,
  FastCheck as fc,
  Option,
  Stream,
  TestClock,
} from "effect"
import * as ErrorLines from "../../../src/lanes/ErrorLines.js"
import * as RunClock from "../../../src/process/RunClock.js"
import * as Relay from "../../../src/runner/exec/Relay.js"

const clock = RunClock.make({ suspendedMillis: Effect.succeed(0), catchUp: Effect.void })

/**
 * A child that prints a byte after each pause and then exits, to a reader that takes `readMillis`
 * for each.
 */
const relay = (pauses, readMillis, limits) =>
  Effect.gen(function* () {
    const exit = yield* Deferred.make()
    let [stoppedAt, read] = [undefined, 0]
    const child = {
      stdout: Stream.fromIterable(pauses).pipe(
        Stream.mapEffect((pause) => Effect.as(Effect.sleep(pause), Uint8Array.of(1))),
        Stream.takeWhile(() => stoppedAt === undefined),
        Stream.concat(
          Stream.drain(Stream.fromEffect(Deferred.succeed(exit, { code: 0, signal: null }))),
        ),
      ),
      stderr: Stream.empty,
      clock,
      exit: Deferred.await(exit),
      stop: Effect.map(Clock.currentTimeMillis, (now) => (stoppedAt = now)),
    }
    const write = () => Effect.map(Effect.sleep(readMillis), () => read++)
    const fiber = yield* Effect.fork(Relay.run(child, { stdout: write, stderr: write }, limits))
    yield* TestClock.adjust("1 hour")
    return { ending: yield* Option.getOrThrow(yield* Fiber.poll(fiber)), stoppedAt, read }
  })

const even = (max) => fc.nat(max).map((half) => 2 * half)

it.effect.prop(
  "ends a child exactly at the first limit that it passes, and counts no time spent waiting for the reader as silence",
  [fc.array(even(60), { maxLength: 4 }), even(100), even(50), even(300)],
  ([pauses, readMillis, idle, timeout]) =>
    Effect.gen(function* () {
      const limits = {
        idleTimeout: Duration.millis(idle + 1),
        timeout: Duration.millis(timeout + 1.5),
      }
      const { ending, stoppedAt, read } = yield* relay(pauses, readMillis, limits)

      const silent = pauses.findIndex((pause) => pause > idle)
      const lively = silent < 0 ? pauses : pauses.slice(0, silent)
      const end = lively.reduce((sum, pause) => sum + pause + readMillis, silent < 0 ? 0 : idle + 1)
      if (end > timeout + 1)
        expect([ending.reason, stoppedAt]).toEqual(["outer_timeout", timeout + 1.5])
      else if (silent >= 0) expect([ending.reason, stoppedAt]).toEqual(["idle_timeout", end])
      else expect([ending._tag, stoppedAt, read]).toEqual(["Exited", end, pauses.length])
    }),
  { fastCheck: { seed: 3, numRuns: 40 } },
)

it.effect("is not held past its timeout by a reader that never reads", () =>
  Effect.map(
    relay([0], Number.POSITIVE_INFINITY, { timeout: Duration.seconds(1) }),
    ({ ending }) => {
      expect(ending.reason).toBe("outer_timeout")
    },
  ),
)

/**
 * A child that has left five chunks in its pipe when it exits, which is at once or else when it is
 * stopped.
 */
const relayBacklog = ({ exitsAtOnce, readMillis, interruptAt }) =>
  Effect.gen(function* () {
    const exit = yield* Deferred.make()
    const stop = Deferred.succeed(exit, { code: 0, signal: null })
    if (exitsAtOnce) yield* stop
    const chunks = Stream.map(Stream.range(1, 5), (byte) => Uint8Array.of(byte))
    const child = {
      stdout: Stream.unwrap(Effect.as(exit, chunks)),
      stderr: Stream.empty,
      exit,
      stop,
      clock,
    }
    let read = 0
    const write = () => Effect.map(Effect.sleep(readMillis), () => read++)
    const relayed = Relay.run(
      child,
      { stdout: write, stderr: write },
      { timeout: Duration.seconds(1) },
    )
    const fiber = yield* Effect.fork(Effect.timeoutOption(relayed, interruptAt ?? "1 day"))
    yield* TestClock.adjust("1 hour")
    const ending = yield* Option.getOrThrow(yield* Fiber.poll(fiber))
    return [Option.getOrUndefined(ending)?._tag ?? "interrupted", read]
  })

it.effect.each([
  [
    "exited in time, to the slowest reader",
    { exitsAtOnce: true, readMillis: 59_000 },
    ["Exited", 5],
  ],
  ["timed out, to a slow reader", { readMillis: 2900 }, ["Overdue", 5]],
  ["was interrupted, to a slow reader", { readMillis: 2900, interruptAt: 500 }, ["interrupted", 5]],
])("passes on all the last output of a child that %s", ([, options, expected]) =>
  Effect.map(relayBacklog(options), (result) => expect(result).toEqual(expected)),
)

it.effect.each([
  [
    "gives up on a reader that takes nothing for a minute past the timeout",
    "10 minutes",
    0,
    ["Unread", 660_000],
  ],
  ["waits for a reader that is slow, past the timeout", "1 second", 2048, ["Exited", 32_000]],
  ["waits for any reader when there is no timeout", undefined, 32, ["Exited", 2_048_000]],
])("%s", ([, limit, bytesPerSecond, expected]) =>
  Effect.gen(function* () {
    const exit = Effect.succeed({ code: 0, signal: null })
    const child = {
      stdout: Stream.make(new Uint8Array(65_536)),
      stderr: Stream.empty,
      exit,
      stop: Effect.void,
      clock,
    }
    const write = ({ length }) => Effect.sleep((1000 * length) / bytesPerSecond)
    const relayed = Relay.run(
      child,
      { stdout: write, stderr: write },
      { timeout: limit && Duration.decode(limit) },
    )
    const fiber = yield* Effect.fork(Effect.zip(relayed, Clock.currentTimeMillis))
    yield* TestClock.adjust("1 hour")
    const [ending, at] = yield* Option.getOrThrow(yield* Fiber.poll(fiber))
    expect([ending._tag, at]).toEqual(expected)
  }),
)

it.effect("is not held past an interruption by a reader that never reads", () =>
  Effect.gen(function* () {
    const result = yield* relayBacklog({
      exitsAtOnce: true,
      readMillis: Number.POSITIVE_INFINITY,
      interruptAt: 500,
    })
    expect(result).toEqual(["interrupted", 0])
  }),
)

it.effect("does not call a child silent whose output was waiting in the pipe", () =>
  Effect.gen(function* () {
    const caughtUp = yield* Deferred.make()
    const catchUp = Effect.zipRight(Deferred.succeed(caughtUp, Uint8Array.of(1)), Effect.sleep(1))
    const child = {
      stdout: Stream.fromEffect(caughtUp),
      stderr: Stream.empty,
      stop: Effect.void,
      exit: Effect.delay(Effect.succeed({ code: 0, signal: null }), 1500),
      clock: RunClock.make({ suspendedMillis: Effect.succeed(0), catchUp }),
    }
    const writers = { stdout: () => Effect.void, stderr: () => Effect.void }
    const fiber = yield* Effect.fork(
      Relay.run(child, writers, { idleTimeout: Duration.seconds(1) }),
    )
    yield* TestClock.adjust("1 minute")
    expect(yield* Fiber.join(fiber)).toMatchObject({ _tag: "Exited" })
  }),
)

const reasonOf = (text) => ErrorLines.find({ outputs: [text], exit: "error" }, {})?.fault.reason

const own = [
  [
    "\u001b[31mERROR:\u001b[0m You've hit your usage limit. Try again in 2 days.\r\ntokens used\r\n1,204\r\n",
    "quota",
  ],
  [
    '{"type":"turn.failed","error":{"message":"unexpected status 401 Unauthorized: no"}}',
    "auth_required",
  ],
  [
    '{"type":"result","subtype":"success","is_error":true,"result":"Credit balance is too low"}',
    "credits_depleted",
  ],
  ['{"event":"result","result":{"status":"ERROR","error":"Individual quota reached."}}', "quota"],
  ["Not logged in · Please run /login\nthe wrapper gives up", "auth_required"],
  ["API Error: Request rejected (429) · slow down", "rate_limited"],
  [
    `TerminalQuotaError: You have exhausted your daily quota.\n${"    at run (cli.js:1:1)\n".repeat(20)}}`,
    "quota",
  ],
  [
    "Error authenticating: IneligibleTierError: This client is no longer supported for\nindividuals.",
    "account_ineligible",
  ],
  [
    "Error: spawn codex ENOENT\n    at onErrorNT (node:internal)\nNode.js v20.0.0",
    "runtime_missing",
  ],
  ["bash: line 1: claude: command not found", "runtime_missing"],
  [
    Buffer.from("Error code: Wsl/Service/WSL_E_DISTRO_NOT_FOUND\r\n", "utf16le").toString(),
    "runtime_missing",
  ],
]

const work = [
  "usage limit",
  "Error: usage limit exceeded",
  "ERROR: test_usage_limit (tests.Quota)",
  "not ok 3 - You've hit your usage limit",
  "  You've hit your usage limit.",
  "FAIL HTTP 429 is retried",
  "Tests: 1 failed, 4 passed",
  "Error: spawn make ENOENT",
  "sh: 1: pytest: not found",
  '{"type":"item.completed","item":{"type":"agent_message","text":"You\'ve hit your usage limit."}}',
  '{"type":"result","is_error":false,"result":"Credit balance is too low"}',
]

it("finds a CLI's own error lines after any work, and never in the work or before a test's verdict", () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...work)), (lines) => {
      expect(reasonOf(lines.join("\n"))).toBeUndefined()
      for (const [words, reason] of own) {
        expect(reasonOf([...lines, words].join("\n")), words).toBe(reason)
        expect(reasonOf([words, "", "1 failing", ...lines].join("\n")), words).toBeUndefined()
      }
    }),
    { seed: 3 },
  )
})
