import { expect, it } from "@effect/vitest"
import { Either, FastCheck as fc } from "effect"
import { agy } from "../../../src/lanes/agy/Agy.js"

const said = {
  log: [
    "Print mode: silent auth succeeded",
    "Print mode: silent auth failed",
    "token refresh failed due to network error: EOF",
    "agent executor error: UNAVAILABLE (code 503): busy",
    "agent executor error: Individual quota reached. Resets in 1h",
  ],
  stderr: [
    "Authentication required. Please visit the URL to log in:",
    "error: authentication failed or timed out",
    "error: odd",
    "[agy] print timeout after 1s",
    "retrying: connection refused",
  ],
  stdout: ["Error: timed out waiting for response", "some words"],
}

const sources = fc.tuple(
  ...Object.entries(said).map(([source, texts]) =>
    fc.array(fc.record({ source: fc.constant(source), text: fc.constantFrom(...texts) }), {
      maxLength: 3,
    }),
  ),
)

const verdict = (lines, code) => {
  const parser = lines.reduce(
    (parser, line) => parser.feed(line),
    agy.parser({ prompt: "hi", version: "1.0.10" }, "/run"),
  )
  return Either.merge(parser.judge({ code, signal: null }, new Map()))
}

it.prop(
  "judges alike however the log, stderr and stdout interleave",
  [sources, fc.array(fc.nat(2), { minLength: 9 }), fc.nat(1)],
  ([lists, turns, code]) => {
    const rest = lists.map((lines) => [...lines])
    const interleaved = [...turns.flatMap((turn) => rest[turn].splice(0, 1)), ...rest.flat()]
    expect(verdict(interleaved, code)).toEqual(verdict(lists.flat(), code))
  },
  { fastCheck: { seed: 9, numRuns: 1000 } },
)
