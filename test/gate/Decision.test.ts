import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import { decide } from "../../src/gate/Decision.js"
import * as KnownLanes from "../../src/ledger/KnownLanes.js"

const failureOf = (name) => ({
  candidates: [name],
  laneName: name,
  cause: "quota",
  message: "usage limit",
  mayBeQuoted: false,
})
const nothing = {
  lanes: KnownLanes.fromConfig({}),
  ledger: new Map(),
  answer: "",
  userMessages: [],
  hookFeedback: [],
  wasBlocked: false,
}
const blocks = (answer, lanes = ["codex"]) =>
  decide({ ...nothing, shellFailures: lanes.map(failureOf), answer }).block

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
  "blocks exactly when a lane that failed has no report, however that is formatted",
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
      const inputs = {
        ...nothing,
        shellFailures: [failureOf("codex")],
        answer,
        hookFeedback: feedback,
        wasBlocked: feedback.length > 0,
      }
      const { block, reason } = decide(inputs)
      if (block) feedback.push(reason)
    }
    expect(feedback).toHaveLength(2)
  },
  fastCheck,
)
