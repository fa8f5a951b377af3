import * as Fs from "node:fs"
import { expect, it } from "vitest"
import * as Programs from "../../src/lanes/Programs.js"

it("lists the built-in kinds in the order of the messages", () => {
  expect(Programs.kindNames).toEqual(["agy", "codex", "gemini", "claude", "opencode", "command"])
})

it("registers every folder that has facts, under the folder's name", () => {
  const hasFacts = (name) => Fs.existsSync(`src/lanes/${name}/Facts.ts`)
  expect(Programs.kindNames.toSorted()).toEqual(Fs.readdirSync("src/lanes").filter(hasFacts))
})

it.each(Programs.kindNames)("loads the kind %s from its facts", async (name) => {
  const kind = await Programs.factsByKind[name].load()
  expect(kind.program).toBe(Programs.forKind(name)?.program ?? name)
})
