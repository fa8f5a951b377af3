// A link in DOCS is judged by its target.
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeSite } from "../support/GitSite.js"
import { scriptModel, sync, withPages } from "../support/Wiki.js"
import { makeWorld } from "../support/World.js"

const secret = "# hunter2\n\nPASSWORD=hunter2\n"

const link = (world, name, target) => {
  Fs.rmSync(world.path("docs", name), { force: true })
  Fs.symlinkSync(target, world.path("docs", name))
}

const filesWithTheSecret = (world) =>
  Fs.readdirSync(world.path("wiki"), { recursive: true })
    .filter((name) => Fs.statSync(world.path("wiki", name)).isFile())
    .filter((name) => world.read(`wiki/${name}`).includes("hunter2"))

it("follows a link only to a file that is published anyway, and names the others", async () => {
  const world = withPages(1, makeWorld())
  for (const name of [
    ".env",
    ".git/config",
    ".drafts/plan.md",
    "node_modules/x/README.md",
    "keys.txt",
    ".key.png",
  ])
    world.write(`docs/${name}`, secret)
  world.write("docs/logo.png", "image")
  const leftOut = {
    "chain.md": "notes.md",
    "config.md": ".git/config",
    drafts: ".drafts",
    "key.png": ".key.png",
    "keys.md": "keys.txt",
    "module.md": "node_modules/x/README.md",
    "notes.md": ".env",
    "photo.png": ".env",
    "plan.md": "drafts/plan.md",
  }
  const followed = { "alias.md": "page-01.md", "again.md": "alias.md", "icon.png": "logo.png" }
  for (const [name, target] of Object.entries({ ...leftOut, ...followed }))
    link(world, name, target)

  const { stdout } = await world.cli(["wiki", "sync", "docs", "--out", "wiki", "--lane", "extract"])
  expect(filesWithTheSecret(world)).toEqual([])
  expect([world.read("wiki/again.md"), world.read("wiki/icon.png")]).toEqual([
    world.read("docs/page-01.md"),
    "image",
  ])
  expect(stdout.match(/(?<=^Skipped link: ).*/gm)).toEqual(Object.keys(leftOut))
  expect((await sync(world, { lane: "extract" })).evidence.skipped_links).toEqual(
    Object.keys(leftOut),
  )
})

it("does not send the model a page that became such a link during the sync", async () => {
  const world = withPages(2, makeWorld())
  world.write("docs/.env", secret)
  const model = scriptModel(() => link(world, "page-02.md", ".env"))
  const { evidence } = await sync(world)
  expect(model.asked).toEqual(["Topic 1"])
  expect(evidence.index_summaries[1]).toMatchObject({
    path: "page-02.md",
    reason: "input_unreadable",
  })
})

// Release 0.1.0 stored such a link exactly as it stored an ordinary page with the target's content.
it("removes an earlier copy with all its summaries, even when the lane is signed out", async () => {
  const world = withPages(1, makeWorld())
  scriptModel()
  for (const version of [`${secret}OLD=1\n`, secret]) {
    world.write("docs/notes.md", version)
    await sync(world)
  }
  expect(filesWithTheSecret(world)).toHaveLength(3)

  world.write("docs/.env", secret)
  link(world, "notes.md", ".env")
  world.pages(2)
  Fs.rmSync(world.tokenFile)
  const result = await world.json(["wiki", "sync", "docs", "--out", "wiki"])
  expect(result).toMatchObject({
    code: 77,
    data: { pages: { removed: 1 }, summaries: { current: 1 } },
  })
  expect(filesWithTheSecret(world)).toEqual([])
  expect(result.stderr).toMatch(/notes\.md.*history/)
})

it("does not get such a summary back from another machine's record", async () => {
  const site = makeSite()
  scriptModel()
  site.write("docs/notes.md", secret)
  await site.publish({ lane: "agy" })
  site.write("docs/.env", secret)
  link(site, "notes.md", ".env")
  await site.publish({ push: false })
  site.onTheWeb({ ".lanekeeper/record.jsonl": (text) => `${text}\n` })

  expect((await site.publish()).data.pushed).toBe(true)
  expect(site.tree().filter((name) => site.published(name).includes("hunter2"))).toEqual([])
})

it("summarises a linked page, but not a link that only has a page's name", async () => {
  const world = withPages(1, makeWorld())
  world.write("docs/.env", secret)
  link(world, "notes.md", ".env")
  link(world, "alias.md", "page-01.md")
  const summarize = (name) => world.json(["wiki", "summarize", `docs/${name}`, "--lane", "extract"])
  expect(await summarize("notes.md")).toMatchObject({
    code: 2,
    guidance: expect.stringContaining("docs/.env"),
  })
  expect((await summarize("alias.md")).data).toEqual({ summary: "Text of page 1." })
})
