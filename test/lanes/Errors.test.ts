// Every entry of the table of failures, through each part of lanekeeper that judges by it. A text
// is a CLI's own or its server's, and its meaning is model-labelled.
import { Effect, Either } from "effect"
import { describe, expect, it } from "vitest"
import { Host } from "../../src/core/Host.js"
import * as Reasons from "../../src/core/Reasons.js"
import * as Subreasons from "../../src/core/Subreasons.js"
import * as ShellFailures from "../../src/gate/ShellFailures.js"
import * as Findings from "../../src/health/Findings.js"
import { Aggregator } from "../../src/health/LaneStats.js"
import * as Failures from "../../src/lanes/Failures.js"
import * as Programs from "../../src/lanes/Programs.js"
import * as Entry from "../../src/ledger/Entry.js"
import * as KnownLanes from "../../src/ledger/KnownLanes.js"
import * as AgentCommand from "../../src/runner/exec/AgentCommand.js"
import * as CommandErrors from "../../src/runner/exec/CommandErrors.js"
import { rowsOf } from "../support/World.js"

const samples = rowsOf("fixtures/recordings/errors.jsonl")
const lanes = KnownLanes.fromConfig({})
const now = Date.parse("2026-12-29T06:00:00Z")

/** How each CLI prints an error as text, and as the last event of its stream. */
const forms = {
  agy: {
    plain: (text) => `error: ${text}`,
    event: (error) => ({ event: "result", result: { status: "ERROR", response: "", error } }),
  },
  codex: {
    plain: (text) => `user\nGo.\nERROR: ${text}\ntokens used\n0`,
    event: (message) => ({ type: "turn.failed", error: { message } }),
  },
  gemini: {
    plain: (text) => `An unexpected critical error occurred: ${text}`,
    event: (text) => ({ type: "result", status: "error", error: { message: text } }),
  },
  claude: {
    // A sample in brackets is a code, which only an event has by itself.
    plain: (text) => (text.startsWith("(") ? `API Error: ${text}` : text),
    event: (result) => ({ type: "result", subtype: "success", is_error: true, result }),
  },
  opencode: {
    plain: (text) => `\x1b[91m\x1b[1mError: \x1b[0m${text}`,
    event: (message) => ({
      type: "error",
      sessionID: "ses_1",
      error: { name: "APIError", data: { message } },
    }),
  },
}

const inRun = async (lane, line) => {
  const kind = await Programs.factsByKind[lane].load()
  const site = { host: { env: {} }, settings: { env: {}, pass_env: [] } }
  const question = { prompt: "Go.", version: "9.0.0", site, store: "token_file", now }
  const parser = kind.parser(question, "/run").feed({ source: "stdout", text: line })
  return Either.merge(parser.judge({ code: 1 }, new Map()))
}

const inExec = (lane, output, code) => {
  const [account, command] = [{ name: lane, settings: {} }, ["sh"]]
  const agent = AgentCommand.describe(command, account)
  const ran = { account, command, agent, lane, redactTail: String }
  return CommandErrors.judgeExit(ran, code, [Buffer.from(`${output}\n`)]).pipe(
    Effect.map(({ error }) => error),
    Effect.provideService(Host, { env: {}, home: "/home", cwd: "/" }),
    Effect.runSync,
  )
}

const inHealth = (fields) => {
  const window = { from: now - 1000, now }
  const aggregator = new Aggregator(window, lanes)
  const row = { t: new Date(now).toISOString(), status: 1, out: 0, ...fields }
  aggregator.add([Entry.parse(JSON.stringify(row))])
  const [stats] = aggregator.totals().lanes
  const { findings } = Findings.assess(stats, { ...window, lanes, notes: [] })
  return { causes: [...stats.failures.keys()], titles: findings.map(({ title }) => title) }
}

const inGate = (lane, text) =>
  ShellFailures.find(`${lane} -p go`, () => ({ text, failed: true }), lanes).map(
    ({ laneName, cause, subreason }) => ({ laneName, reason: cause, subreason }),
  )

describe.each(samples.map(({ lane, means, text }) => [lane, means, text]))(
  "%s's %s: %j",
  (lane, means, text) => {
    const subreason = Subreasons.isSubreason(means) ? means : undefined
    const { reason = means, title = Reasons.table[means].title } = Subreasons.table[means] ?? {}
    const counts = Reasons.table[reason].lasts !== "never"
    const plain = forms[lane].plain(text)
    const event = JSON.stringify(forms[lane].event(text))

    it("is the same in run, exec, health and the gate", async () => {
      const verdicts = [
        await inRun(lane, event),
        inExec(lane, plain, 1),
        inExec(lane, event, 1),
        inExec(lane, event, 0),
      ]
      expect(verdicts.map((verdict) => [verdict.reason, verdict.subreason])).toEqual(
        verdicts.map(() => [reason, subreason]),
      )

      const ours = { v: 1, op: "exec", provider: lane, reason, subreason }
      for (const row of [ours, { provider: lane, stderrTail: text }]) {
        const { causes, titles } = inHealth(row)
        expect(causes).toEqual(counts ? [reason] : [])
        if (Reasons.table[reason].lasts === "until_repaired") expect(titles).toEqual([title])
      }

      const failures = counts ? [{ laneName: lane, reason, subreason }] : []
      expect([inGate(lane, plain), inGate(lane, event)]).toEqual([failures, failures])
    })
  },
)

it("has a sample for every pattern of the table", () => {
  const withoutSample = Failures.table.flatMap(([meaning, patterns]) => {
    const texts = samples.filter(({ means }) => means.replace("model_quota", "quota") === meaning)
    return patterns.filter((pattern) => !texts.some(({ text }) => RegExp(pattern, "i").test(text)))
  })
  expect(withoutSample).toEqual([])
})

it("gives every meaning of a lane's words a row", () => {
  const meanings = Programs.allFacts.flatMap(({ errors }) =>
    Object.keys({ ...errors?.messages, ...errors?.codes }),
  )
  expect(Failures.table.map(([meaning]) => meaning)).toEqual(expect.arrayContaining(meanings))
})
