import { closeSync, openSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as Backwards from "../../src/gate/Backwards.js"
import { decide } from "../../src/gate/Decision.js"
import * as Roster from "../../src/ledger/Roster.js"
import { scratch } from "../support/World.js"

const signalOf = (name) => ({ lanes: [name], name, cause: "quota", words: "usage limit" })
const nothing = {
  roster: Roster.of({}),
  record: new Map(),
  answer: "",
  typed: [],
  feedback: [],
  continued: false,
}
const blocks = (answer, lanes = ["codex"]) =>
  decide({ ...nothing, signals: lanes.map(signalOf), answer }).block

it.each([
  "[LANE-REPAIR] codex: 修復済み",
  "[LANE-REPAIR] codex: repaired",
  "**[LANE-REPAIR] codex: repaired **",
  "[LANE-REPAIR] codex: repaired\nreinstalled it",
  "[LANE-REPAIR] codex: repaired ...",
  "[LANE-REPAIR] codex: repaired <what>",
  "[LANE-REPAIR] codex: 修復済みではない",
  "[LANE-REPAIR] codex: not repaired yet",
  "[LANE-REPAIR] codex: 修復不可 試行:　",
  "[LANE-REPAIR] codex: 修復不可 権限がない",
  "[LANE-REPAIR] codex: unrepairable for now",
  "[LANE-REPAIR] : repaired it",
  "[LANE-REPAIR] gemini: repaired it",
  "I will not write [LANE-REPAIR] codex: repaired it",
])("is not passed by %j", (answer) => expect(blocks(answer)).toBe(true))

const fastCheck = { fastCheck: { seed: 6, numRuns: 200 } }
const prose = fc.string({ unit: "grapheme" })
const lanes = fc.subarray(["agy", "codex", "gemini", "qwen-3"])

const report = fc
  .record({
    marker: fc.constantFrom("", "- ", "* ", "+ ", "  1. ", "・"),
    emphasis: fc.constantFrom("", "*", "**", "_", "__", "`"),
    colon: fc.constantFrom(": ", ":", "：", "： "),
    verdict: fc.constantFrom(
      "修復済み ",
      "修復済み　",
      "repaired ",
      "修復不可 試行:",
      "unrepairable tried:",
    ),
    what: fc.constantFrom("再ログイン", "ran `codex login`", "set PATH: it was short"),
    end: fc.constantFrom("", "\r", "  "),
  })
  .map(({ marker, emphasis, colon, verdict, what, end }) => (lane) => {
    return `${marker}${emphasis}[LANE-REPAIR] ${`${lane}:${verdict}`.replaceAll(":", colon)}${what}${emphasis}${end}`
  })

it.prop(
  "blocks exactly when a lane that failed has no report, however that is dressed",
  [lanes, lanes, report, prose],
  ([failed, reported, lineOf, text]) => {
    const answer = [text, "[LANE-FALLBACK] all are down", ...reported.map(lineOf), text].join("\n")
    expect(blocks(answer, failed)).toBe(failed.some((lane) => !reported.includes(lane)))
  },
  fastCheck,
)

it.prop(
  "blocks a turn twice and no more, whatever is answered",
  [fc.array(prose, { minLength: 3, maxLength: 6 })],
  ([answers]) => {
    const feedback = []
    for (const answer of answers) {
      const seen = {
        ...nothing,
        signals: [signalOf("codex")],
        answer,
        feedback,
        continued: feedback.length > 0,
      }
      const { block, reason } = decide(seen)
      if (block) feedback.push(reason)
    }
    expect(feedback).toHaveLength(2)
  },
  fastCheck,
)

it("reads any file's lines backwards, in blocks of any size", () => {
  const path = join(scratch(), "lines")
  const text = fc.string({ unit: fc.constantFrom("a", "語", "\r", "\n"), maxLength: 40 })
  const property = fc.property(text, fc.integer({ min: 1, max: 20 }), (content, blockBytes) => {
    writeFileSync(path, content)
    const fd = openSync(path)
    const lines = Array.from(Backwards.lines(fd, 12, blockBytes), ({ bytes }) => bytes.toString())
    closeSync(fd)
    expect(lines.reverse()).toEqual(
      content.split("\n").filter((line) => line && Buffer.byteLength(line) <= 12),
    )
  })
  fc.assert(property, fastCheck.fastCheck)
})
