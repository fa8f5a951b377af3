import { expect, it } from "@effect/vitest"
import { Duration, FastCheck as fc, Option } from "effect"
import * as Durations from "../../src/core/Durations.js"

const millis = (text) => Option.getOrUndefined(Option.map(Durations.parse(text), Duration.toMillis))

it.each([
  ["500ms", 500],
  ["30s", 30_000],
  ["5m", 300_000],
  ["1h30m", 5_400_000],
  ["7d", 604_800_000],
  ["45", 45_000],
  ["5 minutes", 300_000],
  ["2h 1m", 7_260_000],
  ["1.5", 1500],
  ["167h54m10s", 604_450_000],
])("reads %s", (text, expected) => expect(millis(text)).toBe(expected))

it.each(["", "-5s", "5 fortnights", "5x", "s", "1m30", "1e3", "9".repeat(30)])(
  "refuses %j",
  (text) => expect(millis(text)).toBeUndefined(),
)

it.prop(
  "reads back what it writes, in units that Go knows",
  [fc.nat(2 ** 40)],
  ([count]) => {
    expect(millis(Durations.formatExactly(count))).toBe(count)
    expect(Durations.formatExactly(count)).not.toContain("d")
  },
  { fastCheck: { seed: 1 } },
)

it.each([
  [0, "0s"],
  [500, "500ms"],
  [1500, "1.5s"],
  [4999, "5s"],
  [59_001, "1m"],
  [90_000, "1m 30s"],
  [7_253_000, "2h 1m"],
  [86_399_000, "1d"],
  [600_850_000, "6d 23h"],
])("says %d ms as %s", (count, text) => expect(Durations.format(count)).toBe(text))
