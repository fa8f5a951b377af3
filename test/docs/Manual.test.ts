// The reference pages must agree with the program. test/real/Guides.test.ts runs the guides.
import * as Fs from "node:fs"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { expect, it } from "vitest"
import * as App from "../../src/cli/App.js"
import * as Guard from "../../src/cli/Guard.js"
import { Settings } from "../../src/core/Settings.js"
import { Options } from "../../src/Lanekeeper.js"
import { kindNames } from "../../src/lanes/Programs.js"
import * as Tools from "../../src/mcp/Tools.js"
import { manual } from "../support/Manual.js"
import { makeWorld } from "../support/World.js"

const allOf = (pattern) =>
  Object.values(manual).flatMap((text) => [...text.matchAll(pattern)].map(([, found]) => found))

it("shows only command lines that the program accepts", () => {
  const lines = [
    ...allOf(/^(?:\$ |setsid |0 .*?)?lanekeeper ([a-z]+ [^|&<>)\n]*--[^|&<>)\n]*)/gm),
    ...allOf(/`lanekeeper ([a-z][^`]*)`/g),
  ]
  const commands = App.tree.infos
  const isRefused = (line) => {
    const words = line.match(/"[^"]*"|'[^']*'|\S+/g)
    return Either.isLeft(Guard.check(commands, Guard.split(commands, words)))
  }
  expect(lines.length).toBeGreaterThan(30)
  expect(lines.filter(isRefused)).toEqual([])
})

it("shows only configurations that the program accepts", () => {
  const shown = allOf(/^```json.*\n([^`]*"(?:lanes|alerts)"[^`]*)^```/gm)
  const decode = Schema.decodeUnknownEither(Schema.parseJson(Settings), {
    onExcessProperty: "error",
  })
  expect(shown.length).toBeGreaterThan(3)
  expect(shown.filter((text) => Either.isLeft(decode(text)))).toEqual([])
})

const keysIn = (ast) => SchemaAST.getPropertySignatures(ast).map(({ name }) => name)

it("names every kind and every setting", () => {
  const lanes = SchemaAST.getPropertySignatures(SchemaAST.typeAST(Settings.ast)).find(
    ({ name }) => name === "lanes",
  )
  const names = [
    ...kindNames,
    ...keysIn(Settings.ast),
    ...keysIn(lanes.type.indexSignatures[0].type),
  ]
  expect(names).toContain("retry_budget")
  expect(names.filter((name) => !manual["docs/configuration.md"].includes(`\`${name}\``))).toEqual(
    [],
  )
})

/** The names that a table's row lacks. A row may refer to another, as in "Those of `wiki_sync`". */
const missingFromRow = (page, heading, names) => {
  const rowOf = (first) =>
    manual[page].split("\n").find((line) => line.startsWith(`| \`${first}\``))
  const row = rowOf(heading).replace(/Those of `(\w+)`/, (_, other) => rowOf(other))
  return names.filter((name) => !row.includes(`\`${name}\``)).map((name) => `${heading}.${name}`)
}

it("names every option of the library, and every argument of an MCP tool", () => {
  const { Consent, LoopId, ...methods } = Options
  const ofLibrary = Object.entries(methods).flatMap(([name, { ast }]) =>
    missingFromRow("docs/library.md", name[0].toLowerCase() + name.slice(1), keysIn(ast)),
  )
  const ofServer = Object.entries({ ...Tools.tools, delegate: Tools.delegate }).flatMap(
    ([name, { inputSchema }]) =>
      missingFromRow("docs/mcp.md", name, Object.keys(inputSchema.properties)),
  )
  expect([...ofLibrary, ...ofServer]).toEqual([])
})

it("has no broken link, and a link to every page in the README", async () => {
  const world = makeWorld()
  for (const [page, text] of Object.entries(manual)) world.write(`manual/${page}`, text)
  world.write("manual/examples/README.md", "")
  const [docs, out] = [world.path("manual"), world.path("wiki")]
  const { data } = await world.call("wikiSync", { docs, out, host: "github", lane: "extract" })
  expect(data.links).toMatchObject({ broken: [], missing_anchors: [] })
  const unlisted = Object.keys(manual).filter((page) => !manual["README.md"].includes(`(${page})`))
  expect(unlisted).toEqual(["README.md"])
})

it("becomes a GitHub wiki with npm start", async () => {
  const world = makeWorld()
  Fs.cpSync("docs", world.path("docs"), { recursive: true })
  const { scripts } = JSON.parse(Fs.readFileSync("package.json", "utf8"))
  const { data } = await world.json(scripts.start.split(" ").slice(2))
  expect(data).toMatchObject({ host: "github", links: { broken: [] } })
  expect(world.read(".wiki/Index.md")).toContain("[Getting started](guides-getting-started)")
})
