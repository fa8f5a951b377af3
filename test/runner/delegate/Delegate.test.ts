// `delegate` on the simulated agy. The other three programs are in test/real/.
import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { install } from "../../../fixtures/agy/install.js"
import * as History from "../../../src/runner/delegate/History.js"
import * as WorkLog from "../../../src/runner/delegate/WorkLog.js"
import { makeWorld, quotaLine, until } from "../../support/World.js"

const edits = { tools: ["write_file"], writes: "note.txt", answer: "Done." }
const spent = (reset) => ({ stderr: `error: ${quotaLine(reset)}\n`, exit: 1 })

/** The lanes agy and spare, each with a simulator of its own. */
const taskWorld = (scenario = edits, spareScenario = { ...edits, writes: "spare.txt" }) => {
  const world = makeWorld(scenario)
  world.env.PATH += ":/usr/bin:/bin"
  const spare = install(world.path("spare"), spareScenario)
  const grace = "200ms"
  world.configure({
    default_lanes: ["agy", "spare"],
    lanes: { agy: { grace }, spare: { kind: "agy", bin: world.path("spare/agy"), grace } },
  })
  const cwd = world.path("project")
  world.write("project/README.md", "# A project\n")
  const delegate = (options) => world.call("delegate", { prompt: "Add a note.", cwd, ...options })
  return { ...world, spare, cwd, delegate }
}

it("edits in the caller's folder and home, and prints progress apart from the answer", async () => {
  const world = taskWorld()
  const args = ["delegate", "Add a note.", "--input", "-", "--label", "notes"]
  const result = await world.cli(args, { cwd: world.cwd, input: "The ticket's text" })
  expect(result).toMatchObject({ code: 0, stdout: "Done.\n" })
  expect(result.stderr).toMatch(/agy: write_file.*agy: done, with 1 tool call and 1 changed file/s)
  expect(world.read("project/note.txt")).toBe("hi\n")
  expect(world.agy.launches()).toMatchObject([
    {
      cwd: world.cwd,
      env: { HOME: world.env.HOME },
      prompt: expect.stringMatching(/^Add a note\..*The ticket's text/s),
    },
  ])
  expect(world.ledger()).toMatchObject([{ op: "delegate", provider: "agy", label: "notes" }])
  world.expectClean()
})

describe("permissions", () => {
  it.each([
    ["read", ["write_file"]],
    ["edit", ["run_command"]],
  ])(
    "under %s, a turn that was denied %s is refused, and no fault of the lane",
    async (allow, tools) => {
      const world = taskWorld({ ...edits, tools })
      const error = await world.delegate({ allow, lane: "agy" })
      expect(error).toMatchObject({ reason: "refused", data: { tool_calls: 0, changed_files: [] } })
      expect(error.guidance).toContain(`--allow ${allow}`)
      expect((await world.call("health")).concern).toBeUndefined()
    },
  )

  it("does not take a turn that changed a file for refused", () => {
    const work = WorkLog.add(WorkLog.empty, { _tag: "ToolDenied", tool: "Write", edits: true })
    const wasRefused = (changedFiles) => History.wasRefused([{ work, changedFiles, text: "" }])
    expect([wasRefused([]), wasRefused(["note.txt"])]).toEqual([true, false])
  })

  it("under all, runs a command", async () => {
    const world = taskWorld({ ...edits, tools: ["run_command"] })
    expect(await world.delegate({ allow: "all" })).toMatchObject({ data: { tool_calls: 1 } })
  })

  it("does not use a version that would ignore the mode", async () => {
    const world = makeWorld({ ...edits, version: "1.1.11" })
    const error = await world.call("delegate", { prompt: "Add a note.", cwd: world.root })
    expect(error).toMatchObject({ _tag: "VersionDrift" })
    expect(world.agy.launches()).toEqual([])
  })
})

it("names the session and the changed files when it is interrupted", async () => {
  const world = taskWorld({ ...edits, afterTools: { hang: true } })
  const { child, ended } = world.start(["delegate", "Add a note."], { cwd: world.cwd })
  let progress = ""
  child.stderr.on("data", (text) => {
    progress += text
  })
  await until(() => progress.includes("write_file") && world.exists("project/note.txt"))
  child.kill("SIGINT")
  expect((await ended).stderr).toMatch(
    /not done, after 1 tool call. Changed files: note.txt. Session: /,
  )
})

it("takes no session's id that could pass for a flag", () => {
  const sessionOf = (id) => WorkLog.add(WorkLog.empty, { _tag: "Session", id }).session
  expect(["--yolo", "a-1"].map(sessionOf)).toEqual([undefined, "a-1"])
})

describe("--check", () => {
  it("keeps the caller's secrets out of its output", async () => {
    const world = taskWorld()
    world.env.DEPLOY_PASSWORD = "swordfish-and-chips"
    const { evidence } = await world.delegate({ check: 'echo "got $DEPLOY_PASSWORD"; false' })
    expect(evidence.check_output).toMatch(/^got (?!swordfish)/)
  })

  it("runs in the folder, after the work", async () => {
    const done = await taskWorld().delegate({ check: "grep -q hi note.txt" })
    expect(done).toMatchObject({ lane: "agy", data: { changed_files: ["note.txt"] } })
  })

  it("fails with the end of its output, tries no other lane, and leaves no process", async () => {
    const world = taskWorld()
    const check = "sleep 100 & echo $! > ../pid; seq 1000; echo 2 tests failed >&2; exit 3"
    const result = await world.json(["delegate", "Go.", "--check", check], { cwd: world.cwd })
    expect(result).toMatchObject({
      code: 1,
      reason: "check_failed",
      data: { text: "Done.", changed_files: ["note.txt"] },
      evidence: { exit_code: 3, check_output: expect.stringMatching(/^962\n.*2 tests failed$/s) },
    })
    expect(world.spare.launches()).toEqual([])
    expect(Fs.existsSync(`/proc/${world.read("pid").trim()}/cwd`)).toBe(false)
    expect((await world.call("health")).concern).toBeUndefined()
  })

  it("fails when it does not end", async () => {
    const error = await taskWorld().delegate({ check: "echo waiting; sleep 100", timeout: "4s" })
    expect(error).toMatchObject({ reason: "check_failed", evidence: { check_output: "waiting" } })
  })
})

describe("a spent quota", () => {
  it("before the first tool gives the task to the next lane", async () => {
    const world = taskWorld({ after: spent("2h") })
    expect(await world.delegate()).toMatchObject({
      lane: "spare",
      evidence: { attempts: [{ lane: "agy", reason: "quota" }] },
    })
    expect(world.spare.launches()).toMatchObject([{ prompt: "Add a note." }])
  })

  it.each([[undefined], ["1m"]])("after a tool stops there, with a wait of %s", async (wait) => {
    const world = taskWorld({ ...edits, afterTools: spent("2h") })
    expect(await world.delegate({ wait })).toMatchObject({
      _tag: "Pending",
      lane: "agy",
      data: { session_id: expect.any(String), changed_files: ["note.txt"] },
    })
    expect(world.spare.launches()).toEqual([])
  })

  it("is waited for, and then the same session goes on", async () => {
    const rules = [{ fromLaunch: 2, afterTools: null, tools: [] }]
    const world = taskWorld({ ...edits, afterTools: spent("1s"), rules })
    const { data } = await world.delegate({ wait: "2m" })
    expect(data).toMatchObject({ text: "Done.", changed_files: ["note.txt"] })
    expect(world.agy.launches()[1].args.slice(-2)).toEqual(["--conversation", data.session_id])
    expect(world.spare.launches()).toEqual([])
  })

  it("does not go back to an earlier lane once a later one has used a tool", async () => {
    const world = taskWorld({ after: spent("1s") }, { ...edits, afterTools: spent("2h") })
    expect(await world.delegate({ wait: "2m" })).toMatchObject({ lane: "spare", reason: "quota" })
    expect(world.agy.launches()).toHaveLength(1)
  })

  it("is handed over on request, with the names of the changed files", async () => {
    const world = taskWorld({ ...edits, afterTools: spent("2h") })
    expect(await world.delegate({ handOver: true })).toMatchObject({
      lane: "spare",
      data: { tool_calls: 2, changed_files: ["note.txt", "spare.txt"] },
    })
    expect(world.spare.launches()[0].prompt).toMatch(/^Add a note\..*- "note.txt"/s)
  })
})

it("lists no file that git ignores, and none that was changed before", async () => {
  const world = taskWorld({ ...edits, writes: "build/out" })
  execFileSync("git", ["init", "--quiet", world.cwd])
  world.write("project/.gitignore", "build\n")
  world.write("project/build/old", "")
  expect(await world.delegate()).toMatchObject({ data: { tool_calls: 1, changed_files: [] } })
})

it("refuses a binary that differs from the pin", async () => {
  const world = taskWorld()
  await world.call("pin", { lane: "agy" })
  Fs.appendFileSync(world.path("bin/agy"), "\n")
  expect(await world.delegate({ lane: "agy" })).toMatchObject({ _tag: "VersionDrift" })
  expect(world.agy.launches()).toEqual([])
})

it("refuses a lane whose kind has no tools", async () => {
  const world = makeWorld()
  world.scripts({ echo: "cat" })
  const error = await world.call("delegate", { prompt: "Go." })
  expect(error).toMatchObject({ _tag: "InvalidInput", guidance: expect.stringContaining("exec") })
})
