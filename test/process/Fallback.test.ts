// The guardian where it cannot be a subreaper, and where it cannot work at all.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { Duration, Effect, FastCheck as fc, Layer } from "effect"
import { expect, it } from "vitest"
import { Host } from "../../src/core/Host.js"
import * as ProcStat from "../../src/core/ProcStat.js"
import * as Guardian from "../../src/process/Guardian.js"
import * as Family from "../../src/process/guardian/Family.js"
import { ProcessTable } from "../../src/process/ProcessTable.js"
import * as Ps from "../../src/process/Ps.js"
import { misbehaving, PATH } from "../support/Misbehaving.js"
import { scratch, until } from "../support/World.js"

const contain = (means, [file, ...args], whenStarted, platform = "linux") => {
  const tmp = scratch()
  const host = Layer.succeed(Host, {
    env: {},
    platform,
    uid: process.getuid(),
    cwd: tmp,
    home: tmp,
    tmp,
  })
  return Guardian.contain({ requestId: randomUUID(), grace: Duration.millis(50) }, (guarded) =>
    Effect.flatMap(
      guarded.start({ file, args, env: { PATH }, cwd: tmp, stdin: "", mergesOutput: false }),
      whenStarted,
    ),
  ).pipe(
    Effect.map(({ cleanup }) => ({ cleanup, folders: Fs.readdirSync(tmp) })),
    Effect.merge,
    Effect.provide(Guardian.Guardian.layerWith(means)),
    Effect.provide([host, ProcessTable.layer, NodeFileSystem.layer]),
    Effect.runPromise,
  )
}

const hasPs = Fs.existsSync("/bin/ps")

it.for([
  ["proc", "ignores-term"],
  ["proc", "double-fork"],
  ["ps", "ignores-term"],
  ["ps", "double-fork"],
])("by %s, ends a child that %s and calls that best effort", async ([means, deed], { skip }) => {
  skip(means === "ps" && !hasPs, "there is no ps")
  const child = misbehaving(deed)
  const ended = await contain(means, child.command, () =>
    Effect.promise(() => until(child.isReady)),
  )
  // Other tests start unreadable processes, which this path is right to doubt.
  if (ended.cleanup.status === "unverified")
    expect(ended.cleanup.detail).toMatch(/cannot be inspected/)
  else expect(ended.cleanup).toEqual({ status: "best_effort" })
  expect([child.survivors(), ended.folders]).toEqual([[], []])
})

it("ends the process group where there is no process table at all", async () => {
  const child = misbehaving("ignores-term")
  const { pid } = spawn(child.command[0], child.command.slice(1), {
    detached: true,
    stdio: "ignore",
  })
  await until(child.isReady)
  expect(await Family.end(Family.grouped(pid), 50)).toEqual({ status: "best_effort" })
  expect(child.survivors()).toEqual([])
})

it("refuses native Windows, and points to WSL", async () => {
  expect(await contain("subreaper", ["true"], () => Effect.void, "win32")).toMatchObject({
    reason: "spawn_failed",
    guidance: expect.stringContaining("WSL"),
  })
})

it("reads a process whose name holds brackets, and a zombie with live threads as alive", () => {
  const stat = (state, threads) =>
    `7 (a) b (c) ${state} 1 8 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 ${threads} 0 4242 0`
  expect(ProcStat.parse(stat("S", 1))).toEqual({
    pid: 7,
    parent: 1,
    group: 8,
    session: 9,
    start: 4242,
    alive: true,
  })
  expect([stat("Z", 1), stat("Z", 2)].map((text) => ProcStat.parse(text).alive)).toEqual([
    false,
    true,
  ])
})

it("takes from ps only the variables, whatever the arguments look like", () => {
  const words = fc.array(fc.constantFrom("A=1", "B=2", "sh", "-c", "12", "Jan"), { minLength: 1 })
  fc.assert(
    fc.property(words, words, (args, variables) => {
      const listing = `  41  1 40  501 Ss   Fri Jan  2 00:00:07 1970     ${args.join(" ")}\n`
      const [row] = Ps.parse(listing, `   41 ${[...args, ...variables].join(" ")}\n`)
      expect(row).toMatchObject({
        pid: 41,
        parent: 1,
        group: 40,
        uid: 501,
        start: 86_407,
        alive: true,
      })
      expect(row.environ.split("\0").filter(Boolean)).toEqual(variables)
    }),
    { seed: 3 },
  )
})
