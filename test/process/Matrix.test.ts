// Tries every way to leave something behind on the built binary, as root and as an ordinary user.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe, expect, it, onTestFinished } from "vitest"
import { matrix } from "../../fixtures/misbehaving/stage.js"
import { misbehaving, PATH } from "../support/Misbehaving.js"
import { scratch, until } from "../support/World.js"

// The tests run a copy, because `nobody` may not be able to read the checkout.
const copy = Fs.mkdtempSync(join(tmpdir(), "lk-test-"))
afterAll(() => Fs.rmSync(copy, { recursive: true }))
Fs.chmodSync(copy, 0o755)
for (const part of [
  "package.json",
  "bin",
  "dist",
  "fixtures/misbehaving",
  "node_modules/koffi",
  "node_modules/@koromix",
])
  Fs.cpSync(part, join(copy, part), { recursive: true, filter: (path) => !path.endsWith("/lib") })

const nobody = { uid: 65534, gid: 65534 }
const isRoot = process.getuid() === 0
const node =
  isRoot && spawnSync(process.execPath, ["-v"], nobody).error
    ? join(copy, "node")
    : process.execPath
if (node !== process.execPath) Fs.copyFileSync(process.execPath, node)

const launch = (user, command, env) => {
  const child = spawn(command[0], command.slice(1), { ...user, cwd: "/", env: { PATH, ...env } })
  onTestFinished(() => void child.kill("SIGKILL"))
  return child
}

const stage = (behaviour) =>
  misbehaving(behaviour, { fixtures: join(copy, "fixtures/misbehaving"), node })

const exec = (user, command, flags = [], env = {}) => {
  const home = scratch()
  const tmp = join(home, "tmp")
  Fs.mkdirSync(tmp)
  for (const folder of [home, tmp]) Fs.chmodSync(folder, 0o777)
  const line = [
    node,
    join(copy, "bin/lanekeeper.js"),
    "exec",
    "--grace=100ms",
    `--report=${home}/report`,
    ...flags,
  ]
  const supervisor = launch(user, [...line, "--", ...command], { HOME: home, TMPDIR: tmp, ...env })
  return {
    supervisor,
    code: once(supervisor, "close").then(([code]) => code),
    folders: () => Fs.readdirSync(tmp),
    report: () => JSON.parse(Fs.readFileSync(`${home}/report`, "utf8")),
  }
}

const expectedCode = (signal, hangs) => {
  if (signal) return { SIGINT: 130, SIGTERM: 143, SIGKILL: null }[signal]
  return hangs ? 124 : 0
}

describe.each(
  isRoot
    ? [
        ["root", {}],
        ["nobody", nobody],
      ]
    : [["this user", {}]],
)("as %s", (_, user) => {
  it.each(matrix)("leaves nothing of a child that $name", async ({ deed, hangs, signal }) => {
    // A timeout that comes before the child has misbehaved shows nothing, so a slow machine tries
    // again with a longer one.
    for (const timeout of ["300ms", "3s", "30s"]) {
      const child = stage(deed)
      const run = exec(user, child.command, hangs ? ["--timeout", timeout] : [])
      if (signal) {
        await until(child.isReady)
        expect(child.survivors()).toEqual(["child", "left"])
        run.supervisor.kill(signal)
      }
      expect(await run.code).toBe(expectedCode(signal, hangs))
      if (signal === "SIGKILL") await until(() => run.folders().length === 0)
      else expect(run.report().evidence.cleanup).toEqual({ status: "verified" })
      expect([child.survivors(), run.folders()]).toEqual([[], []])
      if (child.isReady()) return
    }
    expect.unreachable("the child never misbehaved")
  })

  it("neither touches nor reports an unreadable stranger that starts during the run", async () => {
    const run = exec(user, ["sh", "-c", "echo; read line"])
    await once(run.supervisor.stdout, "data")
    const stranger = stage("non-dumpable")
    await once(launch(user, stranger.command), "exit")
    run.supervisor.stdin.end("\n")

    expect([await run.code, run.report().evidence.cleanup]).toEqual([0, { status: "verified" }])
    expect(stranger.survivors()).toEqual(["left"])
  })
})

it.each([
  ["TMPDIR", "temp_unavailable"],
  ["LANEKEEPER_STATE_DIR", "state_unavailable"],
])("starts nothing when %s is read-only", async (variable, reason) => {
  const locked = scratch()
  Fs.chmodSync(locked, 0o555)
  const child = stage("behaves")
  const run = exec(isRoot ? nobody : {}, child.command, [], { [variable]: locked })
  expect(await run.code).toBe(74)
  expect(run.report()).toMatchObject({ reason, guidance: expect.stringContaining(locked) })
  expect([child.isReady(), run.folders(), Fs.readdirSync(locked)]).toEqual([false, [], []])
})
