import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { gitEnv } from "../../../fixtures/inngest/stages.js"
import { makeFolder, prd } from "../../support/FolderLoops.js"
import { startReceiver } from "../../support/Receiver.js"
import { binary } from "../../support/World.js"

const log = "loop.log"
const saying = (pattern) => expect.stringMatching(pattern)
const limit = (reset) => `echo "You've hit your limit · resets in ${reset}"`

describe("loop diagnose --dir", () => {
  it("calls a loop STOPPED though its user's shell and pager are there, and changes nothing", async () => {
    const folder = makeFolder()
    const { world, dir } = folder
    folder.write(log, "Reached max iterations (10)\n")
    await folder.start("sh", [])
    await folder.start("tail", ["-f", log])
    const files = () =>
      Fs.readdirSync(world.root, { recursive: true }).map((name) => [
        name,
        Fs.statSync(world.path(name)).ctimeMs,
      ])
    const before = files()

    const script = `"$@" loop diagnose --dir . --log ${log} | cat; :`
    const args = ["-c", script, "sh", process.execPath, binary]
    const text = execFileSync("/bin/sh", args, { cwd: dir, env: world.env, encoding: "utf8" })
    expect(text).toMatch(/^STOPPED .*my app \| Shop \| 1\/2 passed\n {2}why +No process.*max iter/)
    expect(text).toMatch(/\nNext: cd '.*it'\\''s my app' && \.\/scripts\/ralph\/ralph\.sh\n$/)
    expect(text).not.toMatch(/worker|runs/)
    expect(files()).toEqual(before)
  })

  it.each([true, false])("tells a slow agent from a hung one (git: %s)", async (withGit) => {
    const folder = makeFolder({ withGit })
    const loop = await folder.startLoop()
    expect((await folder.diagnose(24)).diagnosis).toBe("RUNNING")
    const hung = await folder.diagnose(26, { log })
    expect(hung).toMatchObject({
      kind: "folder",
      diagnosis: "HUNG",
      detail: saying(`^claude \\(pid ${folder.agent()}\\)`),
      command: `kill ${folder.agent()}`,
      story: { id: "US-2" },
      agents: { running: expect.arrayContaining([{ pid: loop.pid, name: "sh" }]) },
    })
    expect(JSON.stringify(hung)).not.toMatch(/secret prompt/)

    folder.writeLater(20, "src/cart.ts", "draft")
    folder.writeLater(1e6, "from-a-wrong-clock", "")
    expect(await folder.diagnose(44)).toMatchObject({
      diagnosis: "RUNNING",
      last_change: { what: "a change to src/cart.ts" },
    })
    expect((await folder.diagnose(46)).diagnosis).toBe("HUNG")
    folder.writeLater(40, "../outside.log", "Reading the tests\n")
    expect((await folder.diagnose(46, { log: "../outside.log" })).diagnosis).toBe("RUNNING")
  })

  it("counts a commit as work when no file is newer", async () => {
    const folder = makeFolder()
    await folder.startLoop()
    const env = { ...gitEnv, GIT_COMMITTER_DATE: new Date(Date.now() + 20 * 60_000).toISOString() }
    const line = "-c user.name=A -c user.email=a@b commit --allow-empty -m Cart"
    execFileSync("git", line.split(" "), { cwd: folder.dir, env })
    expect(await folder.diagnose(30)).toMatchObject({
      diagnosis: "RUNNING",
      detail: saying(/the commit \w+/),
      worktree: { commits: [saying(/ Cart$/), saying(/ Begin$/)], uncommitted: 1 },
    })
  })

  it("is LANE_DOWN with the reset time, until that time has come", async () => {
    const folder = makeFolder()
    const loop = await folder.startLoop(limit("2h"))
    const printedAt = Fs.statSync(`${folder.dir}/${log}`).mtime.setMilliseconds(0)
    const down = await folder.diagnose(0, { log })
    expect(down).toMatchObject({
      diagnosis: "LANE_DOWN",
      detail: saying(/claude \(quota\), with a reset at 20/),
      command: "lanekeeper preflight --lane claude",
      log: { failure: { reason: "quota", lane: "claude" } },
    })
    expect(Date.parse(down.log.failure.resets_at)).toBe(printedAt + 7_200_000)
    await loop.stop()
    expect((await folder.diagnose(119, { log })).diagnosis).toBe("LANE_DOWN")
    expect(await folder.diagnose(121, { log })).toMatchObject({
      diagnosis: "STOPPED",
      detail: saying(/quota/),
    })
  })

  it("is not LANE_DOWN once an agent has got past the failure, or for one passing fault", async () => {
    const folder = makeFolder()
    await folder.startLoop('cat "$ROOT/says"; : > "$ROOT/says"')
    const fail = async (text) => {
      folder.world.write("says", `${text}\n`)
      await folder.nextAgent()
    }
    const stateAt = async (minutes) => (await folder.diagnose(minutes, { log })).diagnosis
    await fail("API Error: 529 Overloaded")
    expect(await stateAt(0)).toBe("RUNNING")
    await fail("API Error: 529 Overloaded")
    expect(await stateAt(0)).toBe("LANE_DOWN")

    await fail("Invalid API key · Please run /login")
    await folder.nextAgent()
    expect((await folder.diagnose(0, { log })).command).toBe("claude auth login")
    expect(await stateAt(3)).toBe("RUNNING")
    folder.writeLater(0.5, "src/cart.ts", "draft")
    expect(await stateAt(1)).toBe("RUNNING")
  })

  it("is COMPLETE only when git shows the loop's branch merged, squashed or gone", async () => {
    const folder = makeFolder()
    const { git } = folder
    const commit = (name, text) => [
      folder.write(name, text),
      git("add", "."),
      git("commit", "-m", name),
    ]
    commit("scripts/ralph/prd.json", prd(true, true))
    git("branch", "somebody-elses")
    git("switch", "-c", "ralph/cart")
    commit("cart.ts", "ours")
    const { diagnosis, command } = await folder.diagnose(0)
    expect(diagnosis).toBe("UNMERGED")
    execFileSync("/bin/sh", ["-c", command], { env: gitEnv, stdio: "pipe" })
    expect(await folder.diagnose(0)).toMatchObject({ diagnosis: "COMPLETE", command: null })

    git("reset", "--hard", "HEAD^")
    commit("cart.ts", "theirs")
    expect((await folder.diagnose(0)).branch).toEqual({
      name: "ralph/cart",
      base: "main",
      conflicts: ["cart.ts"],
    })
    commit("cart.ts", "ours")
    expect((await folder.diagnose(0)).diagnosis).toBe("COMPLETE")

    git("switch", "-c", "ralphy/pay")
    commit("pay.ts", "ours")
    git("switch", "main")
    expect((await folder.diagnose(0)).detail).toMatch(/ralphy\/pay is not merged/)
    folder.world.env.PATH = folder.world.path("bin")
    expect((await folder.diagnose(0)).diagnosis).toBe("UNKNOWN")
  })

  it("reports each of several folders, and names what is wrong with its input", async () => {
    const folder = makeFolder({ withGit: false })
    const { world, dir } = folder
    world.write("done/PRD.md", "- [x] One\n")
    world.write("broken/prd.json", '{\n"userStories": [,]}')
    world.write("empty/TODO.md", "Nothing yet.\n")
    const others = ["done", "broken", "empty"].flatMap((name) => ["--dir", name])
    const result = await world.json(["loop", "diagnose", "--dir", dir, ...others])
    expect(result).toMatchObject({ code: 1, reason: "needs_repair" })
    expect(result.data.loops).toMatchObject([
      { loop_id: dir, diagnosis: "STOPPED" },
      { diagnosis: "COMPLETE", task_file: world.path("done/PRD.md") },
      { diagnosis: "UNKNOWN", detail: saying(/prd\.json is not valid JSON.* line 2/) },
      { diagnosis: "UNKNOWN", detail: saying(/TODO\.md lists no task\. --tasks takes/) },
    ])
    const tasks = world.path("done/PRD.md")
    expect((await folder.diagnose(0, { tasks })).diagnosis).toBe("COMPLETE")

    for (const [options, guidance] of [
      [{ dir: world.path("nope") }, /Cannot read .*nope/],
      [{ dir: tasks }, /is not a folder/],
      [{ log: "nope.log" }, /Cannot read .*my app\/nope\.log/],
      [{ log: "scripts" }, /is not a file/],
      [{ dir: [], log }, /need --dir/],
      [{ dir: [dir, world.path("done")], tasks }, /relative to each folder/],
      [{ fix: true }, /takes no --fix/],
      [{ id: "a" }, /not both/],
    ]) {
      expect(await folder.diagnose(0, options)).toMatchObject({
        _tag: "InvalidInput",
        guidance: saying(guidance),
      })
    }
  })
})

describe("loop watch --dir", () => {
  const passes = async (folder, minutes, between = () => {}) => {
    const found = []
    for (const minute of minutes) {
      await folder.nextAgent()
      between(minute)
      found.push((await folder.pass(minute, { log })).diagnosis)
    }
    return found.join(" ")
  }

  it("sends one alert for a loop that has stopped, and one when it runs again", async () => {
    const [folder, receiver] = [makeFolder(), await startReceiver()]
    folder.world.configure({ alerts: [{ url: receiver.url }] })
    await folder.diagnose(0)
    expect(receiver.alerts()).toEqual([])
    for (const minute of [0, 1]) await folder.pass(minute)
    await folder.startLoop()
    await folder.pass(2)
    const loop = Fs.realpathSync(folder.dir)
    expect(receiver.alerts()).toMatchObject([
      { event: "loop_stalled", loop, reason: "STOPPED", command: saying(/ralph\.sh$/) },
      { event: "recovered", loop, reason: "STOPPED" },
    ])
  })

  it("sees agents that keep starting and only write notes, and records each change once", async () => {
    const folder = makeFolder()
    const loop = await folder.startLoop("echo $$ >> progress.txt; echo same > cart.ts")
    const commit = () => [folder.git("add", "progress.txt"), folder.git("commit", "-m", "Notes")]
    expect(await passes(folder, [0, 3, 6, 9, 11, 12], commit)).toBe(
      "RUNNING RUNNING RUNNING RUNNING SPINNING SPINNING",
    )
    expect((await folder.pass(12, { log })).command).toBe(`kill ${loop.pid}`)
    expect((await folder.pass(26, { log })).diagnosis).toBe("HUNG")
    folder.write("scripts/ralph/prd.json", prd(true, true, false))
    expect(await passes(folder, [13])).toBe("RUNNING")
    expect(folder.receipts().map(({ metadata }) => `${metadata.to} ${metadata.change}`)).toEqual([
      "SPINNING stalled",
      "HUNG stalled",
      "RUNNING recovered",
    ])
  })

  it("sees no spin in commits on the loop's branch, or in changes to a tool's settings", async () => {
    const folder = makeFolder()
    const tree = folder.world.path("tree")
    folder.git("worktree", "add", tree, "-b", "ralph/cart")
    await folder.startLoop()
    const commit = (minute) => {
      folder.world.write("tree/cart.ts", `${minute}`)
      folder.git("-C", tree, "add", ".")
      folder.git("-C", tree, "commit", "-m", "Cart")
    }
    expect(await passes(folder, [0, 4, 8, 12], commit)).not.toMatch("SPINNING")
    const configure = (minute) => folder.write(".eslintrc", `${minute}`)
    expect(await passes(folder, [13, 16, 20, 24], configure)).not.toMatch("SPINNING")
  })

  // `tee /dev/stderr` empties such a log for each agent, while the script writes on at its old
  // place.
  it("keeps a lane down through a log that each agent empties", async () => {
    const folder = makeFolder({ withGit: false })
    await folder.startLoop()
    const states = []
    const failed = `You've hit your limit\n${"\0".repeat(200_000)}Iteration 900 complete.\n`
    for (const text of [failed, "", failed, "", "Added the cart.\n", ""]) {
      folder.write(log, text)
      states.push((await folder.pass(0, { log })).diagnosis)
    }
    expect(states.join(" ")).toBe("LANE_DOWN LANE_DOWN LANE_DOWN LANE_DOWN RUNNING RUNNING")
  })

  it("sees no spin in agents that change files, in one slow agent, or after a lane is back", async () => {
    const folder = makeFolder({ withGit: false })
    // With the clock ahead, a new agent would otherwise seem to have outlived the grace.
    folder.world.configure({ loop: { grace: "1h" } })
    await folder.startLoop('cat "$ROOT/says" 2>&-')
    expect(await passes(folder, [0, 11, 22])).toBe("RUNNING RUNNING RUNNING")
    const work = (minute) => folder.write("cart.ts", `${minute}`)
    expect(await passes(folder, [0, 4, 8, 12], work)).not.toMatch("SPINNING")
    await passes(folder, [13, 14, 15])
    expect((await folder.pass(24, { log })).diagnosis).toBe("RUNNING")

    folder.world.write("says", "You've hit your limit\n")
    expect(await passes(folder, [24])).toBe("LANE_DOWN")
    folder.world.write("says", "Reading the code.\n")
    expect(await passes(folder, [24])).toBe("RUNNING")
  })
})
