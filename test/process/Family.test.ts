// What the guardian falls back to where it cannot be a subreaper.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { expect, it } from "vitest"
import * as ProcStat from "../../src/core/ProcStat.js"
import * as Family from "../../src/process/guardian/Family.js"
import { isRunning } from "../support/World.js"

const start = async (script, env = {}) => {
  const child = spawn("/bin/sh", ["-c", script], { detached: true, env: { PATH: "/usr/bin:/bin", ...env } })
  const [line] = await once(child.stdout, "data")
  return [child.pid, Number(String(line))]
}

it("ends the session and whoever carries the marker, as best effort", async () => {
  const requestId = randomUUID()
  const pids = await start("trap '' TERM; setsid sh -c 'echo $$; exec sleep 60' & wait", {
    LANEKEEPER_REQUEST_ID: requestId,
  })
  const search = { requestId, uid: process.getuid(), since: ProcStat.read(pids[0]).start, known: new Set() }
  expect(await Family.end(Family.marked(pids[0], search), 50)).toEqual({ status: "best_effort" })
  expect(pids.filter(isRunning)).toEqual([])
})

it("ends the process group where there is no process table, as best effort", async () => {
  const pids = await start("trap '' TERM; echo $$; exec sleep 60")
  expect(await Family.end(Family.grouped(pids[0]), 50)).toEqual({ status: "best_effort" })
  expect(pids.filter(isRunning)).toEqual([])
})

it("reads a process whose name holds brackets, and a zombie with live threads as alive", () => {
  const stat = (state, threads) => `7 (a) b (c) ${state} 1 8 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 ${threads} 0 4242 0`
  expect(ProcStat.parse(stat("S", 1))).toEqual({ pid: 7, group: 8, session: 9, start: 4242, alive: true })
  expect([stat("Z", 1), stat("Z", 2)].map((text) => ProcStat.parse(text).alive)).toEqual([false, true])
})
