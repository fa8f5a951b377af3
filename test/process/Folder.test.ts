import * as Fs from "node:fs"
import { expect, it } from "vitest"
import * as Folder from "../../src/process/Folder.js"
import { makeWorld } from "../support/World.js"

it.each([
  ["a whole, newer token", '{"new":1}', 1, '{"new":1}'],
  ["half a token", '{"new', 1, "{}"],
  ["an empty file", "", 1, "{}"],
  ["a token older than the user's", '{"new":1}', -1, "{}"],
])("with %s in place of our link, leaves the user the better one", (_, saved, age, kept) => {
  const world = makeWorld()
  const [path, target] = [world.write("run/token", saved), world.write("mine", "{}")]
  Fs.utimesSync(target, 1000, 1000)
  Fs.utimesSync(path, 1000, 1000 + age)
  expect(Folder.release(world.path("run"), [{ path, target }])).toEqual({ status: "verified" })
  expect([world.read("mine"), world.exists("run")]).toEqual([kept, false])
})
