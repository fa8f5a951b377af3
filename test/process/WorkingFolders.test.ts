// Finds real processes by their working folder, through `/proc` and through `lsof`.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it, onTestFinished } from "vitest"
import * as ProcessDetails from "../../src/process/ProcessDetails.js"
import * as WorkingFolders from "../../src/process/WorkingFolders.js"
import { scratch } from "../support/World.js"

const hasLsof = spawnSync("lsof", ["-v"]).error === undefined

it.for(["linux", "darwin"])(
  "finds the processes inside a folder as on %s",
  async (platform, { skip }) => {
    skip(platform !== "linux" && !hasLsof, "lsof is not on PATH")
    const top = scratch()
    const [inside] = await Promise.all(
      ["my root/a/src", "my root-2"].map(async (name) => {
        mkdirSync(join(top, name), { recursive: true })
        const child = spawn("cat", { cwd: join(top, name) })
        onTestFinished(() => void child.kill("SIGKILL"))
        await once(child, "spawn")
        return child.pid
      }),
    )
    const found = await Effect.runPromise(
      WorkingFolders.within(join(top, "my root"), { platform, env: process.env }),
    )
    expect(found.processes).toMatchObject([
      { pid: inside, name: "cat", cwd: join(top, "my root/a/src") },
    ])
  },
)

it.for(["linux", "darwin"])(
  "tells who started a process, and when, as on %s",
  async (platform, { skip }) => {
    skip(platform !== "linux" && !hasLsof, "lsof is not on PATH")
    const [cwd, before] = [scratch(), Date.now()]
    const child = spawn("cat", ["-u"], { cwd })
    onTestFinished(() => void child.kill("SIGKILL"))
    await once(child, "spawn")
    const after = Date.now()
    const { processes, ancestors } = await Effect.runPromise(
      ProcessDetails.within(cwd, { platform, env: process.env }),
    )
    expect(processes).toMatchObject([{ pid: child.pid, parent: process.pid }])
    expect(processes[0].argv.slice(0, 2)).toEqual(["cat", "-u"])
    expect([ancestors.has(process.ppid), ancestors.has(child.pid)]).toEqual([true, false])
    // A minute is far more than the clocks differ by, and far less than a wrong unit or zone gives.
    expect(processes[0].startedAt).toBeGreaterThan(before - 60_000)
    expect(processes[0].startedAt).toBeLessThan(after + 60_000)
  },
)

it("fails, and does not find nobody, when lsof is missing", async () => {
  const within = WorkingFolders.within("/root", { platform: "darwin", env: { PATH: scratch() } })
  const error = await Effect.runPromise(Effect.flip(within))
  expect(error.message).toMatch(/lsof could not start/)
})
