// No later success undoes an incident: a tool that ran, a process that was left, or a lost token.
import { expect, it } from "vitest"
import { toLines } from "../../src/core/Files.js"
import { ago, now } from "../support/Ledgers.js"
import { PATH } from "../support/Misbehaving.js"
import { makeWorld, until } from "../support/World.js"

const ours = (hours, fields) => ({ v: 1, t: ago(hours), provider: "codex", op: "run", ...fields })
const failed = (hours, reason, more) => ours(hours, { status: "error", ok: false, reason, ...more })
const answered = (hours, more) => ours(hours, { status: "ok", ok: true, ...more })
const deep = (hours) => answered(hours, { op: "preflight" })
const probed = (hours) => answered(hours, { op: "probe", proves: "isolation" })

const health = async (rows) => {
  const world = makeWorld()
  world.write("state/ledger.jsonl", toLines(rows))
  return (await world.call("health", { now })).data
}
const found = async (rows) =>
  (await health(rows)).findings.map(({ id, severity }) => `${id} ${severity}`)

it.each([
  ["tool_ran", /^A tool ran/, /probe --lane codex$/, probed, deep],
  ["isolation_unproven", /tool-less/, /probe --lane codex$/, probed, deep],
  ["deny_profile_invalid", /profile/, /probe --lane codex$/, probed, deep],
  ["cleanup_survivor", /outlived/, /lanekeeper sweep.*--deep$/s, deep, probed],
  ["cleanup_unverified", /cleanup/, /lanekeeper sweep.*--deep$/s, deep, probed],
  ["credential_not_saved", /token/, /kept.*--deep$/s, deep, probed],
])(
  "keeps %s as a high finding until its own proof",
  async (id, title, steps, proof, otherProof) => {
    const rows = [
      proof(99),
      failed(98, id, { guidance: "See /x." }),
      answered(3),
      answered(2, { op: "probe" }),
      otherProof(1),
    ]
    for (const order of [rows, rows.toReversed()]) {
      expect(await health(order)).toMatchObject({
        healthy: false,
        lanes: [{ state: "broken", failing_since: ago(98) }],
        findings: [
          {
            id,
            severity: "high",
            title: expect.stringMatching(title),
            fixTask: expect.stringMatching(steps),
            evidence: { failures: 1, message: "See /x." },
          },
        ],
      })
    }
    expect(await health([...rows, proof(0.5)])).toMatchObject({
      healthy: true,
      lanes: [{ state: "healthy" }],
    })
  },
)

it("reports an incident once, beside the lane's other findings", async () => {
  const rows = [failed(3, "tool_ran"), failed(2, "tool_ran"), failed(1, "auth_required")]
  expect(await found(rows)).toEqual([
    "tool_ran high",
    "auth_required high",
    "lane_outage_unrepaired high",
  ])
})

it.each(["exec", "nightly"])(
  "shows what an exec of %s left for the window, since no proof can be run",
  async (provider) => {
    const exec = { provider, op: "exec" }
    const left = (hours) => [failed(hours, "cleanup_survivor", exec), answered(1, exec)]
    expect(await found(left(23))).toEqual(["cleanup_survivor high"])
    expect(await found(left(25))).toEqual([])
  },
)

it("still ignores the ordinary failures of an exec with no lane", async () => {
  const rows = [3, 2, 1].map((hours) =>
    failed(hours, "exit_code", { provider: "exec", op: "exec" }),
  )
  expect(await health(rows)).toMatchObject({ healthy: true, no_data: true })
})

it("shows a tool that ran through later answers and a failed probe, until a probe passes", async () => {
  const leak = { tools: ["search_web"], ignoresPreToolUse: true }
  const world = makeWorld({ rules: [{ prompt: "touch", ...leak }] })
  await world.call("run", { prompt: "touch it" })
  await world.call("run", { prompt: "hi" })
  await world.call("probe")
  const { code, stdout } = await world.cli(["health"])
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/1 lane of 1 needs repair.*\[high\] agy: A tool ran.*2 failures/s),
  ])
  expect((await world.call("health")).concern.command).toBe("lanekeeper probe --lane agy")

  world.agy.become({})
  await world.call("probe")
  expect((await world.call("health")).data).toMatchObject({ healthy: true, findings: [] })
})

const unverified = [
  { id: "cleanup_unverified", evidence: { message: expect.stringMatching(/its guardian/) } },
]

it("shows the lost guardian of an exec with no lane", async () => {
  const world = makeWorld({}, { env: { PATH } })
  await world.cli(["exec", "--", "sh", "-c", "kill -9 $PPID"])
  expect((await world.call("health")).data.findings).toMatchObject(unverified)
})

it("shows a guardian that was lost while an interrupted run was being ended", async () => {
  const world = makeWorld()
  world.scripts(
    { local: `trap 'kill -9 $PPID; exit' TERM; touch "$ROOT/ready"; sleep 60 & wait` },
    { grace: "30s" },
  )
  const { child, ended } = world.start(["run", "hi"])
  await until(() => world.exists("ready"))
  child.kill("SIGTERM")
  await ended
  expect((await world.call("health")).data.findings).toMatchObject(unverified)
})

it("shows a guardian that was lost in the probe's run past its deadline", async () => {
  const world = makeWorld()
  // That run has a shell between the guardian and the program. Slow answers give it a later
  // deadline.
  const killGuardian =
    "pid=$(cut -d' ' -f4 /proc/$PPID/stat); grep -q guardian /proc/$pid/cmdline && kill -9 $pid"
  world.scripts(
    {
      local: `trap '' TERM; if grep -q 'Write the numbers'; then ${killGuardian}; else sleep 0.6; echo No.; fi`,
    },
    { grace: "5s" },
  )
  expect(await world.call("probe")).toMatchObject({ reason: "cleanup_unverified" })
  expect((await world.call("health")).data.findings).toMatchObject(unverified)
})
