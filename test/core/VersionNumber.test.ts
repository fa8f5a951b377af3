import { expect, it } from "@effect/vitest"
import { FastCheck as fc, Option } from "effect"
import * as VersionNumber from "../../src/core/VersionNumber.js"

const seeded = { fastCheck: { seed: 9 } }

it("compares versions by number", () => {
  const versions = ["0.9.99", "1.0.9", "1.0.10", "1.1.0", "2.0.0"]
  expect(versions.map((version) => VersionNumber.isAtLeast(version, "1.0.10"))).toEqual([
    false,
    false,
    true,
    true,
    true,
  ])
})

const version = fc.tuple(fc.nat(300), fc.nat(300), fc.nat(300))

it.prop(
  "finds a version among a program's words, and orders it by number",
  [version, version],
  ([a, b]) => {
    const found = Option.getOrThrow(VersionNumber.find(`codex-cli ${a.join(".")} (Claude Code)\n`))
    const difference = a.map((part, at) => part - b[at]).find(Boolean) ?? 0
    expect([found, VersionNumber.isAtLeast(found, b.join("."))]).toEqual([
      a.join("."),
      difference >= 0,
    ])
  },
  seeded,
)
