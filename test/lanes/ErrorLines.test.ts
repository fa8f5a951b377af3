import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as ErrorLines from "../../src/lanes/ErrorLines.js"
import * as RetryTime from "../../src/lanes/RetryTime.js"

const seeded = { fastCheck: { seed: 9 } }
const own = fc.constantFrom(
  ["ERROR: You’ve hit your usage limit.", "quota"],
  ["\u001b[31mCredit balance is too low\u001b[0m", "credits_depleted"],
  [
    '{"type":"turn.failed","error":{"message":"unexpected status 401 Unauthorized"}}',
    "auth_required",
  ],
)
const trailers = fc.array(
  fc.constantFrom("", "    at run (cli.js:1:1)", "}", "tokens used", "1,204"),
)
const ending = fc.constantFrom("\n", "\r\n")
const reasonIn = (lines, ending) =>
  ErrorLines.find({ outputs: [lines.join(ending)], exit: "error" }, {})?.fault.reason

it.prop(
  "finds a CLI's last error behind any output, and before any stack trace",
  [fc.array(fc.string()), own, trailers, ending],
  ([before, [line, reason], after, ending]) => {
    expect(reasonIn([...before, line, ...after], ending)).toBe(reason)
  },
  seeded,
)

it.prop(
  "takes nothing for a CLI's last error that a test's verdict follows",
  [
    own,
    fc.constantFrom("not ok 3 - retries", "Tests: 1 failed", "npm error code 1"),
    trailers,
    ending,
  ],
  ([[line], verdict, after, ending]) => {
    expect(reasonIn([line, verdict, ...after], ending)).toBeUndefined()
  },
  seeded,
)

it.prop(
  "reads a wait in each of its spellings",
  [fc.nat(99), fc.nat(59), fc.integer({ min: 1, max: 59 })],
  ([h, m, s]) => {
    const seconds = h * 3600 + m * 60 + s
    const spellings = [
      `Resets in ${h}h${m}m${s}s.`,
      `try again in ${h} hours, ${m} minutes and ${s} seconds`,
      `"retryDelay": "${seconds}s"`,
      `Retry-After: ${seconds}`,
      `Retry after ${seconds * 1000}ms`,
      `limit reached|${1_800_000_000 + seconds}`,
    ]
    expect(spellings.map((text) => RetryTime.secondsIn(text, { now: 1.8e12 }))).toEqual(
      spellings.map(() => seconds),
    )
  },
  seeded,
)
