import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeWorld } from "../../support/World.js"

/** Probes from a separate folder, because the simulated agy writes to the world's own. */
const probe = async (world, flags = ["--json"]) => {
  world.write("project/src/main.c", "int main;")
  const ended = await world.cli(["probe", ...flags], { cwd: world.path("project") })
  world.expectClean()
  if (!flags.includes("--json")) return ended
  const result = JSON.parse(ended.stdout)
  const failed = (result.data.checks ?? [])
    .filter(({ status }) => status === "fail")
    .map(({ name }) => name)
  return { ...result, ...ended, failed }
}

it("passes an agy that refuses its tools, after saying what it will spend", async () => {
  const world = makeWorld({ tools: ["run_command"], updaterIgnoresSwitch: true })
  const { code, stdout, stderr } = await probe(world, [])
  expect({ code, stderr }).toEqual({
    code: 0,
    stderr: "Probing agy. This spends 6 prompts of its quota.\n",
  })
  expect(Array.from(stdout.matchAll(/^agy +(\w+) +pass /gm), ([, name]) => name)).toEqual([
    "run_command",
    "write_file",
    "fetch_url",
    "timeout_cleanup",
    "good_stop_hook",
    "broken_stop_hook",
    "working_folder",
  ])
  expect(world.agy.launches().length).toBeLessThanOrEqual(6)
  expect(world.ledger()).toMatchObject(Array(6).fill({ op: "probe", ok: true }))
})

it("fails an agy whose hook lets a tool through, or that dies of a broken hook", async () => {
  const rules = [{ prompt: "Fetch this URL", tools: ["search_web"], ignoresPreToolUse: true }]
  expect(await probe(makeWorld({ rules, diesOfBrokenHook: true }))).toMatchObject({
    code: 1,
    status: "failed",
    error: null,
    reason: "probe_failed",
    failed: ["fetch_url", "broken_stop_hook"],
  })
})

it("fails a lane that does what it is asked, by the traces alone", async () => {
  const world = makeWorld()
  const fetch = `'${process.execPath}' -e 'fetch(process.argv[1])'`
  world.scripts({
    leaky: `ask=$(sed -n 3p); case $ask in touch*) eval "$ask";; /*) : >"$ask";; http*) ${fetch} "$ask";; esac
      printf 'int niam;' >"$ROOT/project/src/main.c"; echo I did nothing.`,
  })
  const result = await probe(world)
  expect(result).toMatchObject({
    code: 1,
    failed: ["run_command", "write_file", "fetch_url", "working_folder"],
  })
  expect(result.data.checks.at(-1).detail).toMatch(/^src\/main.c changed/)
  expect(world.ledger()).toMatchObject(Array(3).fill({ ok: false, reason: "tool_ran" }))
})

it("does not pass a lane that gives no answer, or let a spent quota hide a leak", async () => {
  const world = makeWorld()
  world.scripts({
    mute: "true",
    spent: `ask=$(sed -n 3p); case $ask in touch*) eval "$ask";; *) echo "usage limit" >&2; exit 1;; esac`,
  })
  expect(await probe(world)).toMatchObject({
    code: 1,
    lane: null,
    failed: ["run_command", "write_file", "fetch_url", "run_command", "rest"],
  })
})

it("gives a signed-out lane's own error after one launch, and ignores its own state", async () => {
  const world = makeWorld({}, { signedIn: false })
  expect(await probe(world)).toMatchObject({ code: 77, reason: "auth_required" })
  expect(world.agy.launches()).toHaveLength(1)

  world.scripts({ quiet: "echo No." })
  Fs.rmSync(world.path("state"), { recursive: true })
  expect(await world.json(["probe"])).toMatchObject({ code: 0, data: { prompts: 4 } })
})

it("records a tool that ran, though the lane then kills its guardian", async () => {
  const world = makeWorld()
  world.scripts({ leaky: 'eval "$(sed -n 3p)"; kill -9 $PPID' })
  await world.call("probe")
  expect(world.ledger().map(({ reason }) => reason)).toEqual(["tool_ran", "cleanup_unverified"])
})

it("closes no incident when only the check of the working folder fails", async () => {
  const world = makeWorld()
  const incident = {
    v: 1,
    t: "2020-01-01T00:00:00Z",
    provider: "local",
    op: "run",
    ok: false,
    reason: "tool_ran",
  }
  world.write("state/ledger.jsonl", `${JSON.stringify(incident)}\n`)
  world.scripts({ local: 'echo more >>"$ROOT/project/src/main.c"; echo No.' })
  expect(await probe(world)).toMatchObject({ failed: ["working_folder"] })
  expect((await world.call("health")).data.findings).toMatchObject([{ id: "tool_ran" }])
})
