// What is left out of a wiki, and the sync that would remove most of one.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { makeProject } from "../support/HostedWiki.js"

const files = {
  "a.md": "[x](private/key.pdf)",
  "draft.md": "---\ntitle: Not: YAML\ndraft: true\n---\nDraft",
  "toml.md": "+++\ndraft = true\n+++\nDraft",
  "private/notes.md": "Private",
  "private/shot.png": "Private",
  "private/key.pdf": "Private",
  "tracked.tmp.md": "Tracked",
  "x.mdx": "MDX",
  "../.gitignore": "private/\n*.tmp.md\n",
}

const tracked = (host, more = {}) => {
  const project = makeProject(host, { ...files, ...more })
  project.track()
  project.git("app", "add", "--force", "docs/tracked.tmp.md")
  return project
}

const published = (project) =>
  project.open().files.filter((file) => !/^(Index|Home|_Sidebar)\.md$/.test(file))

describe("on a host", () => {
  it("leaves out drafts and ignored files, and counts them", async () => {
    const project = tracked("github")
    Fs.symlinkSync("private/notes.md", project.path("app/docs/alias.md"))
    const { data, evidence } = await project.sync()
    expect(published(project)).toEqual(["a.md", "tracked.tmp.md", "x.md"])
    expect(data.left_out).toMatchObject({ drafts: 2, git_ignored: 3, excluded: 0 })
    expect(evidence.left_out).toContainEqual({ path: "private/shot.png", reason: "git_ignored" })
    expect(data.links.broken).toMatchObject([{ target: "private/key.pdf", reason: "left_out" }])
    expect((await project.run()).stdout).toContain("Left out: 3 ignored by git, 2 marked as draft.")
  })

  it("takes what --include names, for as long as it does, and --exclude wins", async () => {
    const project = tracked("github")
    await project.sync({ include: ["private", "draft.md"], exclude: "*.png" })
    expect(published(project)).toEqual([
      "a.md",
      "draft.md",
      "private-notes.md",
      "private/key.pdf",
      "tracked.tmp.md",
      "x.md",
    ])
    await project.sync()
    expect(published(project)).toEqual(["a.md", "tracked.tmp.md", "x.md"])
  })

  it("takes a DOCS that is ignored as a whole, but not one whose files are", async () => {
    const project = tracked("github", { "../.gitignore": "docs/\n" })
    expect((await project.sync()).data.left_out.git_ignored).toBe(0)
    project.change({ "../.gitignore": "docs/*\n!docs/a.md\n" })
    await project.sync({ force: true })
    expect(published(project)).toEqual(["a.md", "tracked.tmp.md"])
  })

  it("follows the rules of a repository inside DOCS", async () => {
    const project = tracked("github", {
      "sub/.gitignore": "no.md\n",
      "sub/no.md": "No",
      "sub/yes.md": "Yes",
    })
    project.git("app/docs/sub", "init", "--template=")
    await project.sync()
    expect(published(project).filter((file) => file.startsWith("sub"))).toEqual(["sub-yes.md"])
  })

  it("publishes nothing if git cannot say what is ignored", async () => {
    const project = tracked("github")
    project.write("app/.git/index", "damaged")
    expect(await project.sync()).toMatchObject({
      reason: "git_failed",
      guidance: expect.stringContaining("Cannot tell which files"),
    })
    expect(project.exists("wiki")).toBe(false)
    expect((await project.sync({ host: "folder" })).data.pages.added).toBe(5)
  })

  it.each(["latin1", "utf16le"])("leaves out a draft that is saved as %s", async (encoding) => {
    const draft = Buffer.from(
      `${encoding === "latin1" ? "" : "\uFEFF"}---\ndraft: true\n---\nCafé`,
      encoding,
    )
    const project = makeProject("github", { "a.md": "A", "draft.md": draft })
    await project.sync()
    expect(published(project)).toEqual(["a.md"])
  })

  it("says why no page is left", async () => {
    const project = makeProject("gitlab", { "draft.md": files["draft.md"] })
    expect((await project.sync({ force: true })).guidance).toContain(
      "draft.md is a draft, and needs --include",
    )
  })
})

describe("in a folder", () => {
  it("mirrors drafts and ignored files with a warning, and leaves out MDX", async () => {
    const project = tracked("folder")
    const { stdout, stderr } = await project.run()
    expect(published(project)).toEqual([
      "a.md",
      "draft.md",
      "private/notes.md",
      "private/shot.png",
      "toml.md",
      "tracked.tmp.md",
    ])
    expect(stderr).toMatch(/2 git-ignored files.*\n.*1 MDX page.*\n(.*\n)*.*2 drafts/)
    expect(stdout).toContain("Left out: 1 in MDX.")
    expect((await project.run("--include", "*")).stderr).not.toContain("warning")
    expect(project.read("wiki/x.mdx")).toBe("MDX")
  })

  it.each([
    ["private", ["a.md", "b/a.md"]],
    ["./a.md", ["b/a.md", "private/a.md"]],
    ["a.md", undefined],
    ["docs/b/", ["a.md", "private/a.md"]],
    ["{b,private}/**", ["a.md"]],
  ])("takes --exclude %s", async (exclude, left) => {
    const project = makeProject("folder", { "a.md": "A", "b/a.md": "A", "private/a.md": "A" })
    const result = await project.sync({ exclude })
    if (left === undefined) expect(result.guidance).toContain("is named by --exclude")
    else
      expect([published(project), result.data.left_out.excluded]).toEqual([left, 3 - left.length])
  })
})

describe("a sync that would remove most of a wiki", () => {
  const pages = (folder, text) =>
    Object.fromEntries([1, 2, 3].map((n) => [`${folder}/${n}.md`, text && `${text} ${n}`]))
  const afterRemoval = async (host, added = {}) => {
    const project = makeProject(host, { "a.md": "A", ...pages("old", "Text") })
    await project.sync()
    project.change({ ...pages("old", null), "a.md": "Changed", ...added })
    return project
  }

  it("stops on a host before it changes anything, unless it is forced", async () => {
    const project = await afterRemoval("github")
    expect(await project.sync()).toMatchObject({
      reason: "usage",
      guidance: expect.stringMatching(/3 of the wiki's 4 pages.*--force/),
    })
    expect([project.read("wiki/a.md"), published(project).length]).toEqual(["A", 4])
    expect((await project.sync({ force: true })).data.pages.removed).toBe(3)
  })

  it("does not count pages that were moved", async () => {
    const project = await afterRemoval("github", pages("new", "Text"))
    expect((await project.sync()).data.pages).toMatchObject({ added: 3, removed: 3 })
  })

  it("only warns in a folder", async () => {
    const project = await afterRemoval("folder")
    expect(await project.run()).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("removes 3 of the wiki's 4 pages"),
    })
    expect(published(project)).toEqual(["a.md"])
  })
})
