// Tests which folders in TMPDIR count as this user's runs.
import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeWorld } from "../support/World.js"

it("neither sweeps nor lists a dead run's folder that belongs to another user", async () => {
  const world = makeWorld()
  const folder = `${world.tmp}/lanekeeper-1-5-00000000-1-${randomUUID()}`
  Fs.mkdirSync(folder)
  Fs.utimesSync(folder, 1, 1)
  // Only root can give a folder away, so the binary is told instead that it runs as someone else.
  const hook = world.write("hook.cjs", `process.getuid = () => ${process.getuid() + 1}`)
  const asAnother = { env: { NODE_OPTIONS: `--require ${hook}` } }

  expect(await world.json(["sweep"], asAnother)).toMatchObject({
    code: 0,
    data: { swept: [], left_alone: [] },
  })
  expect(Fs.existsSync(folder)).toBe(true)

  expect(await world.json(["sweep"])).toMatchObject({ code: 0, data: { swept: [{ folder }] } })
  expect(Fs.existsSync(folder)).toBe(false)
})
