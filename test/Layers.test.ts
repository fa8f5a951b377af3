// Imports only point down, as docs/architecture.md lays out.
import * as Fs from "node:fs"
import * as Path from "node:path"
import { expect, it } from "vitest"

const partOf = (file) => Path.parse(file.split("/")[0]).name

/** The rows of the page's diagram, from the top. Each names its files and folders. */
const [, diagram] = /^```text\n(.*?)^```/ms.exec(Fs.readFileSync("docs/architecture.md", "utf8"))
const levels = diagram
  .trim()
  .split("\n")
  .map((row) => row.match(/\w+(?:\/|\.ts)/g).map(partOf))

const levelOf = (file) => levels.findIndex((parts) => parts.includes(partOf(file)))

const wrongImports = (file, source) =>
  Array.from(source.matchAll(/\b(?:from|import)[ (]"(\.[^"]+)"/g), ([, path]) =>
    Path.join(Path.dirname(file), path),
  )
    .filter((target) => partOf(target) !== partOf(file) && levelOf(target) <= levelOf(file))
    .map((target) => `${file} imports ${target}`)

const files = Fs.readdirSync("src", { recursive: true }).filter((file) => file.endsWith(".ts"))

it("gives every source file a level", () => {
  expect(files.filter((file) => levelOf(file) < 0)).toEqual([])
})

it("has a source file for every part in the diagram", () => {
  expect(levels.flat().sort()).toEqual([...new Set(files.map(partOf))].sort())
})

it("has no import that points up or sideways", () => {
  expect(
    files.flatMap((file) => wrongImports(file, Fs.readFileSync(`src/${file}`, "utf8"))),
  ).toEqual([])
})

it("would notice one, of a type or a lazy one too", () => {
  const source =
    'import type { A } from "../state/A.js"; import("../wiki/B.js"); export * from "../core/C.js"'
  expect(wrongImports("lanes/X.ts", source)).toEqual([
    "lanes/X.ts imports state/A.js",
    "lanes/X.ts imports wiki/B.js",
  ])
})

it.each(["guardian", "gate"])(
  "keeps Effect out of the %s, which starts on every run or turn",
  (program) => {
    const bundled = Fs.readFileSync(`dist/${program}.cjs`, "utf8")
    expect(bundled).toContain("// src/core/Try.ts")
    expect(bundled).not.toMatch(/node_modules\/@?effect/)
  },
)
