// The gate without a transcript. Each session's hook is run in this process, on a clock of its own.
import * as Fs from "node:fs"
import { afterEach, beforeEach, expect, it, vi } from "vitest"
import { makeTurn, toLines } from "../../fixtures/claude-code/transcript.js"
import { decide } from "../../src/gate/Decision.js"
import * as HookInputs from "../../src/gate/HookInputs.js"
import { makeWorld } from "../support/World.js"

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }))
afterEach(() => void vi.useRealTimers())

const minute = 60_000
const signOut = { status: "error", ok: false, reason: "auth_required" }
const success = { status: "ok", ok: true }

const makeSessions = () => {
  const world = makeWorld()
  const ledger = world.write("state/ledger.jsonl", "")
  const wait = (minutes) => vi.setSystemTime(Date.now() + minutes * minute)
  const record = (fields) => {
    wait(1)
    const row = { v: 1, t: new Date(), provider: "codex", op: "run", cwd: world.root, ...fields }
    Fs.appendFileSync(ledger, toLines([row]))
    wait(1)
  }
  const hookOf = (fields) => ({
    cwd: world.root,
    transcript_path: world.path("gone.jsonl"),
    session_id: "one",
    prompt_id: "first",
    last_assistant_message: "Done.",
    ...fields,
  })
  const stop = (fields) => {
    const user = { env: world.env, cwd: "/", home: world.env.HOME }
    const inputs = HookInputs.gather(hookOf(fields), user, undefined)
    const decision = decide(inputs)
    inputs.notes.save(decision.block)
    return decision.block
  }
  return { world, wait, record, hookOf, stop }
}

it.each([
  ["no path", () => undefined],
  ["a missing file", ({ path }) => path("gone.jsonl")],
  ["a folder", ({ root }) => root],
  ["an empty file", ({ write }) => write("turn.jsonl", "")],
  ["another turn", ({ write }) => write("turn.jsonl", toLines([makeTurn().prompt("Go.")]))],
])("blocks on a fault in the ledger when the transcript is %s", (_, pathIn) => {
  const { world, record, stop } = makeSessions()
  record(signOut)
  expect(stop({ transcript_path: pathIn(world) })).toBe(true)
})

it.each(["first", undefined])("blocks twice, and not in the next turn (prompt id %s)", (id) => {
  const { record, stop } = makeSessions()
  record(signOut)
  const stops = [false, true, true, true].map((stop_hook_active) =>
    stop({ prompt_id: id, stop_hook_active }),
  )
  expect(stops).toEqual([true, true, false, false])
  expect(stop({ prompt_id: id && "second" })).toBe(false)
  record(signOut)
  expect(stop({ prompt_id: id && "third" })).toBe(true)
})

it("does not block again when it has no count of its blocks", () => {
  const { record, stop } = makeSessions()
  record(signOut)
  expect(stop({ stop_hook_active: true })).toBe(false)
})

it("looks back an hour in a first turn, and to the turn before in a later one, up to a day", () => {
  const { record, wait, stop } = makeSessions()
  record(signOut)
  wait(60)
  expect(stop()).toBe(false)
  record(signOut)
  wait(300)
  expect(stop({ prompt_id: "second" })).toBe(true)
  record(signOut)
  wait(24 * 60)
  expect(stop({ prompt_id: "third" })).toBe(false)
})

it("tells a new session of a fault only until some turn in the folder has ended", () => {
  const { record, stop } = makeSessions()
  record(signOut)
  expect([stop(), stop({ session_id: "two" })]).toEqual([true, true])
  const last_assistant_message = "[LANE-REPAIR] codex: unrepairable tried: signing in"
  expect(stop({ stop_hook_active: true, last_assistant_message })).toBe(false)
  expect(stop({ session_id: "three" })).toBe(false)
})

const toolRan = { ...signOut, reason: "tool_ran" }
const probed = { ...success, op: "probe", proves: "isolation" }

it.each([
  ["a fault that a success cleared", [signOut, success], false],
  ["a fault after a success", [success, signOut], true],
  ["a fault in another folder", [{ ...signOut, cwd: "/elsewhere" }], false],
  [
    "a covered quota",
    [
      { ...signOut, reason: "quota" },
      { ...success, provider: "agy" },
    ],
    false,
  ],
  ["an incident, and a success", [toolRan, success], true],
  ["an incident, and a passed probe", [toolRan, probed], false],
  ["a fault after a closed incident", [toolRan, probed, signOut], true],
])("after %s blocks: %3$s", (_, rows, blocks) => {
  const { record, stop } = makeSessions()
  rows.forEach(record)
  expect(stop()).toBe(blocks)
})

it("removes old notes, and keeps a session's id out of their paths", () => {
  const { world, stop } = makeSessions()
  Fs.utimesSync(world.write("state/gate/session-old.json", "{}"), 0, 0)
  stop({ session_id: "/../../escaped" })
  expect(Fs.readdirSync(world.path("state")).sort()).toEqual(["gate", "ledger.jsonl"])
  expect(Fs.readdirSync(world.path("state/gate"))).toHaveLength(2)
})

it("blocks only once when it cannot save its count", async () => {
  const { world, record, hookOf, stop } = makeSessions()
  vi.setSystemTime(Date.now() - 10 * minute)
  record(signOut)
  expect(stop()).toBe(true)
  const readOnly = world.write(
    "read-only.cjs",
    'require("node:fs").renameSync = () => { throw new Error("EROFS") }',
  )
  const { stdout } = await world.cli(["gate"], {
    input: JSON.stringify(hookOf({ stop_hook_active: true })),
    env: { NODE_OPTIONS: `--require ${readOnly}` },
  })
  expect(JSON.parse(stdout).systemMessage).toMatch(/how often/)
})
