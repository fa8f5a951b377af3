import { expect, it } from "vitest"
import { isRunning, makeWorld } from "../../support/World.js"

const run = async (script, settings, options) => {
  const world = makeWorld({}, { env: { SECRET_TOKEN: "hunter2" } })
  world.scripts({ local: script }, settings)
  const result = await world.call("run", { prompt: "Name a river.", ...options })
  world.expectClean()
  return { ...result, world }
}

it("answers from stdout in an empty home, is not called tool-less, and leaves no daemon", async () => {
  const { data, evidence, world } = await run(
    'setsid sleep 60 & echo $! >"$ROOT/pid"; tr a-z A-Z; echo " $SECRET_TOKEN$(ls -A)"; echo "usage limit" >&2',
  )
  expect({ data, evidence }).toMatchObject({
    data: { text: "NAME A RIVER." },
    evidence: { isolation: "unproven" },
  })
  expect(world.ledger()).toMatchObject([{ provider: "local", ok: true }])
  expect(isRunning(Number(world.read("pid")))).toBe(false)
})

it.each([
  ["echo 'Error: 401 Unauthorized' >&2; sleep 60", "auth_required"],
  ["echo 'Insufficient Balance' >&2; exit 1", "credits_depleted"],
  ["echo 'Credit balance is too low'; exit 1", "credits_depleted"],
  ["while echo 'Error: connection refused, retrying' >&2; do sleep 0.1; done", "network"],
  ["no-such-program", "runtime_missing"],
  ["echo half an answer; exit 3", "exit_code"],
  ["true", "empty_output"],
])("classifies `%s` as %s", async (script, reason) => {
  expect(await run(script, { retry_budget: "300ms" })).toMatchObject({ reason })
})

it("does not call a silent command hung at its start", async () => {
  const result = await run("sleep 60", { canary_timeout: "50ms" }, { timeout: "500ms" })
  expect(result).toMatchObject({ _tag: "TimedOut", reason: "outer_timeout" })

  const { world } = result
  expect(await world.call("preflight", { timeout: "100ms" })).toMatchObject({
    reason: "outer_timeout",
  })
  world.scripts({ slow: "sleep 0.3; echo OK" }, { canary_timeout: "50ms" })
  expect(await world.call("preflight")).toMatchObject({
    evidence: { preflight_method: "canary", auth_marker: "success" },
  })
})

it("puts the model where the command asks for it, and names a program that is missing", async () => {
  const asked = await run("", { command: ["/bin/echo", "using {model}"] }, { model: "qwen3:8b" })
  expect(asked.data.text).toBe("using qwen3:8b")
  expect(await run("", { command: ["ollama"] })).toMatchObject({
    _tag: "LaneUnavailable",
    reason: "command_not_found",
  })
})
