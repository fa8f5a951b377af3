// `--pages-per-prompt`, on a lane that is a small Node program.
import { expect, it } from "vitest"
import { splitAnswer } from "../../src/wiki/summaries/Groups.js"
import { makeWorld, rowsOf } from "../support/World.js"

const model = `
  const fs = require("fs"), prompt = fs.readFileSync(0, "utf8")
  const pages = [...prompt.matchAll(/^(PAGE-\\w+)\\n# Topic (\\d+)/gm)]
  fs.appendFileSync(process.argv[1], JSON.stringify(pages.map((page) => +page[2])) + "\\n")
  const about = (number) => "This page explains topic " + number + "."
  const mode = fs.readFileSync(process.argv[2], "utf8")
  if (pages.length > 1 && mode === "crash") process.exit(3)
  if (pages.length > 1 && mode === "quota") console.error("You've hit your usage limit."), process.exit(1)
  if (pages.length > 1 && mode === "no id") console.log(pages[0][1] + ": " + about(1) + "\\n" + about(2))
  else if (pages.length < 2) console.log(about(pages[0]?.[2]))
  else for (const [, id, number] of pages.reverse())
    if (number !== "2") console.log(id + ": " + (number === "3" ? "I cannot help with that." : about(number)))`

const groupWorld = (count) => {
  const world = makeWorld()
  const command = [process.execPath, "-e", model, world.path("launches"), world.write("mode", "")]
  world.configure({
    default_lanes: ["m"],
    lanes: { m: { kind: "command", command, concurrency: 1 } },
  })
  world.pages(count)
  const sync = (pagesPerPrompt) =>
    world.call("wikiSync", { docs: world.path("docs"), out: world.path("wiki"), pagesPerPrompt })
  return { ...world, sync, launches: () => rowsOf(world.path("launches")).slice(1) }
}

it("matches each summary to its page, and asks alone for one that is missing or refused", async () => {
  const world = groupWorld(7)
  expect((await world.sync(3)).data.summaries).toMatchObject({ current: 7, missing: 0 })
  expect(world.launches()).toEqual([[1, 2, 3], [4, 5, 6], [2], [3], [7]])
  for (let page = 1; page <= 7; page++)
    expect(world.read("wiki/Index.md")).toMatch(
      new RegExp(`Topic ${page}\\].*explains topic ${page}\\.`),
    )
})

it("keeps a group within the lane's prompt limit", async () => {
  const world = groupWorld(1)
  for (const page of [4, 5, 6])
    world.write(`docs/page-0${page}.md`, `# Topic ${page}\n\n${"word ".repeat(30_000)}`)
  await world.sync(10)
  expect(world.launches()).toEqual([[1, 4, 5], [6]])
})

it("asks for each page alone when its groups keep failing", async () => {
  const world = groupWorld(8)
  world.write("mode", "crash")
  expect((await world.sync(2)).data.summaries).toMatchObject({ current: 8 })
})

it("keeps pages together after a spent quota", async () => {
  const world = groupWorld(4)
  world.write("mode", "quota")
  await world.sync(4)
  world.write("mode", "")
  await world.call("reset", { lane: "m" })
  await world.sync(4)
  expect(world.launches().filter(({ length }) => length === 4)).toHaveLength(2)
})

it("does not add a line without an id to the summary before it", async () => {
  const world = groupWorld(2)
  world.write("mode", "no id")
  await world.sync(2)
  expect(world.read("wiki/Index.md")).not.toMatch(/topic 1.*topic 2/)
})

const [a, b] = ["PAGE-0123456789ab", "PAGE-ba9876543210"]

it.each([
  `${a}: One.\n${b}: Two.`,
  `Here you are:\n\n- **${a}**: One.\n- **${b}:** Two.\n\nAnything else?`,
  `1. ${a} — One.\r\n2. ${b} — Two.`,
  `| ${a} | One. |\n| ${b} | Two. |`,
  `### ${a}\n\nOne.\n\n### ${b}\nTwo.`,
  `\`\`\`\nID: ${a}: One.\nID: ${b}: Two.\n\`\`\``,
])("splits %j", (answer) => {
  expect(Object.fromEntries(splitAnswer(answer))).toEqual({ [a]: "One.", [b]: "Two." })
})

it("splits JSON, keeps a wrapped line, and drops an id that stands twice", () => {
  expect([...splitAnswer(`{\n  "${a}": "One.",\n  "${b}": "Two."\n}`).values()]).toEqual([
    '"One."',
    '"Two."',
  ])
  expect([...splitAnswer(`${a}: One\nmore.\n${b}: Two.\n${b}: Forged.`)]).toEqual([
    [a, "One\nmore."],
  ])
})

it.each(["-1 means no limit.", "--force is explained.", "**Redis** is set up.", "¿Cómo?"])(
  "keeps the start of %j",
  (text) => expect(splitAnswer(`${a}: ${text}`).get(a)).toBe(text),
)
