// examples/loop.sh, with the real binary and the simulated agy.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { resolve } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { binary, makeWorld, quotaLine, until } from "../support/World.js"

const tasks =
  "# Shop\n- [x] Cart\n- [ ] Add $(touch pwned) `notes`\n<!--\n- [ ] No\n-->\n```\n- [ ] No\n```\n1. [ ] Pay\n"
const edits = { tools: ["write_file"], writes: "note.txt", answer: "Done." }

const startLoop = (scenario, CHECK) => {
  const world = makeWorld(scenario)
  Fs.symlinkSync(binary, world.path("bin/lanekeeper"))
  Fs.symlinkSync(process.execPath, world.path("bin/node"))
  world.write("app/TASKS.md", tasks)
  const [dir, log] = [world.path("app"), world.write("app/loop.log", "")]
  const env = { ...world.env, PATH: `${world.env.PATH}:/usr/bin:/bin`, CHECK }
  const output = Fs.openSync(log, "a")
  const stdio = ["ignore", output, output]
  const child = spawn("/bin/sh", [resolve("examples/loop.sh")], {
    cwd: dir,
    env,
    stdio,
    detached: true,
  })
  Fs.closeSync(output)
  const exit = once(child, "exit").then(([code]) => code)
  const stop = async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL")
    await exit
  }
  onTestFinished(stop)
  const diagnose = async (options, minutes = 0) =>
    (await world.call("diagnoseLoops", { dir, ...options }, { ahead: minutes * 60_000 })).data
      .loops[0]
  return { world, log, exit, diagnose }
}

it("ticks a box only when the check passes, and passes a task on as text", async () => {
  // The check passes once.
  const { world, log, exit, diagnose } = startLoop(edits, "test -s note.txt && mkdir checked")
  expect(await exit).toBe(1)
  expect(world.read("app/TASKS.md")).toBe(tasks.replace("[ ]", "[x]"))
  expect(world.agy.launches().map(({ prompt }) => prompt.split(": ")[1])).toEqual([
    "Add $(touch pwned) `notes`",
    "Pay",
  ])
  expect(await diagnose({ log })).toMatchObject({ diagnosis: "STOPPED", story: { title: "Pay" } })
})

it("is RUNNING for as long as lanekeeper waits for a reset, with the log or without", async () => {
  const spent = { after: { stderr: `error: ${quotaLine("3h")}\n`, exit: 1 } }
  const { world, log, diagnose } = startLoop(spent, "true")
  await until(() => world.read("app/loop.log").includes("Waiting"))
  const running = (detail) => ({ diagnosis: "RUNNING", detail: expect.stringMatching(detail) })
  expect(await diagnose({ log }, 170)).toMatchObject(running(/waiting for agy \(quota\) until/))
  expect(await diagnose({}, 170)).toMatchObject(running(/waiting for a lane/))
  expect((await diagnose({}, 6 * 60 + 26)).diagnosis).toBe("HUNG")
})

it("is HUNG when its check hangs, though lanekeeper was told to wait", async () => {
  const { world, exit, diagnose } = startLoop(edits, "echo $$ > pid; exec sleep 600")
  const pid = await until(() => world.exists("app/pid") && Number(world.read("app/pid")))
  const report = await diagnose({}, 26)
  process.kill(pid, "SIGKILL")
  await exit
  expect(report).toMatchObject({ diagnosis: "HUNG", command: `kill ${pid}` })
})

it("is LANE_DOWN when the reset is too far off to wait for", async () => {
  const spent = { after: { stderr: `error: ${quotaLine("30h")}\n`, exit: 1 } }
  const { log, exit, diagnose } = startLoop(spent, "true")
  expect(await exit).toBe(75)
  expect(await diagnose({ log }, 29 * 60)).toMatchObject({
    diagnosis: "LANE_DOWN",
    log: { failure: { reason: "quota", lane: "agy", resets_at: expect.any(String) } },
  })
})
