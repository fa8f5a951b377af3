// Tests the guardian where it cannot be a subreaper, and where it cannot work at all.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { Duration, Effect, Layer } from "effect"
import { expect, it } from "vitest"
import { Host } from "../../../src/core/Host.js"
import * as Guardian from "../../../src/process/Guardian.js"
import * as ProcessTree from "../../../src/process/guardian/ProcessTree.js"
import { ProcessTable } from "../../../src/process/ProcessTable.js"
import { misbehaving, PATH } from "../../support/Misbehaving.js"
import { scratch, until } from "../../support/World.js"

const contain = (method, [file, ...args], whenStarted, platform = "linux") => {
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
      guarded.startPiped({ file, args, env: { PATH }, cwd: tmp, stdin: "", mergesOutput: false }),
      whenStarted,
    ),
  ).pipe(
    Effect.map(({ cleanup }) => ({ cleanup, folders: Fs.readdirSync(tmp) })),
    Effect.merge,
    Effect.provide(Guardian.Guardian.layerWith(method)),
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
])(
  "by %s, ends a child that %s and calls that best effort",
  async ([method, behaviour], { skip }) => {
    skip(method === "ps" && !hasPs, "there is no ps")
    const child = misbehaving(behaviour)
    const ended = await contain(method, child.command, () =>
      Effect.promise(() => until(child.isReady)),
    )
    // Other tests start unreadable processes, which this method cannot rule out.
    if (ended.cleanup.status === "unverified")
      expect(ended.cleanup.detail).toMatch(/cannot be inspected/)
    else expect(ended.cleanup).toEqual({ status: "best_effort" })
    expect([child.survivors(), ended.folders]).toEqual([[], []])
  },
)

it("ends the process group where there is no process table at all", async () => {
  const child = misbehaving("ignores-term")
  const { pid } = spawn(child.command[0], child.command.slice(1), {
    detached: true,
    stdio: "ignore",
  })
  await until(child.isReady)
  expect(await ProcessTree.terminate(ProcessTree.byProcessGroup(pid), 50)).toEqual({
    status: "best_effort",
  })
  expect(child.survivors()).toEqual([])
})

it("refuses native Windows, and points to WSL", async () => {
  expect(await contain("subreaper", ["true"], () => Effect.void, "win32")).toMatchObject({
    reason: "spawn_failed",
    guidance: expect.stringContaining("WSL"),
  })
})
