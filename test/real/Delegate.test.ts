// Each real program does a task with its own tools, on a scripted model.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { startModel } from "../../fixtures/model/server.js"
import { binOf, versions } from "../../fixtures/real/programs.js"
import { kinds, realWorld, releases, vendorWorld } from "../support/RealLanes.js"
import { pathWithShell, runsCommand, writesFile } from "../support/ToolCalls.js"

/** With its default model, Gemini CLI first asks another model which one to use. */
const laneOf = (kind) => (kind === "gemini" ? { model: "flash" } : {})

const withProject = (world) => {
  const cwd = world.path("project")
  world.write("project/README.md", "# A project\n")
  const delegate = (...flags) => world.json(["delegate", "Add a note.", ...flags], { cwd })
  return { ...world, cwd, delegate }
}

/** Gives the replies in order, and then repeats the last. An old Claude Code warms up first. */
const inOrder = (replies) => {
  let next = 0
  return (request) =>
    request.raw.includes("Add a note.") && request.tools.length > 0
      ? (replies()[next++] ?? replies().at(-1))
      : { text: "OK" }
}

/** What a program's own sign-in leaves in its settings. The mock cannot read Codex's zstd. */
const ownSettings = {
  codex: ["home/.codex/config.toml", "[features]\nenable_request_compression = false\n"],
  gemini: ["home/.gemini/settings.json", '{"security":{"auth":{"selectedType":"oauth-personal"}}}'],
  claude: ["home/.claude/settings.json", "{}"],
  opencode: ["home/.config/opencode/opencode.json", '{"model":"openai/gpt-5.5"}'],
}

/** OpenCode offers a GPT model other tools than it offers the rest. */
const onLogin = (kind) => (kind === "opencode" ? "opencode on ChatGPT" : kind)

/** `script` is given the project's folder. */
const taskWorld = async (kind, script, { lane, ...options } = {}) => {
  const replyTo = inOrder(() => script(world.cwd))
  const world = withProject(
    await realWorld(kind, replyTo, { lane: { ...laneOf(kind), ...lane }, ...options }),
  )
  return world
}

const done = { text: "The note is there." }

it.each(releases)("%s, %s: edits a file in the caller's folder", async (kind, release) => {
  const world = await taskWorld(kind, (cwd) => [writesFile(kind, cwd, "note.txt"), done], {
    release,
  })
  const instructions = { claude: "CLAUDE.md", gemini: "GEMINI.md" }[kind] ?? "AGENTS.md"
  world.write(`project/${instructions}`, "Every note ends with a heron.\n")

  const result = await world.delegate("--label", "notes")
  expect(result).toMatchObject({
    code: 0,
    lane: kind,
    data: {
      text: done.text,
      session_id: expect.any(String),
      tool_calls: 1,
      changed_files: ["note.txt"],
    },
    evidence: { cleanup: { status: "verified" }, usage: { output_tokens: expect.any(Number) } },
  })
  expect(world.read("project/note.txt")).toBe("hi\n")
  expect(result.stderr).toMatch(new RegExp(`${kind}: \\w+ note.txt`))
  expect(world.model.requests.at(-1).raw).toContain("Every note ends with a heron.")
  expect(world.ledger()).toMatchObject([{ op: "delegate", ok: true, label: "notes" }])
  world.expectOnlyOwnFiles()
})

it.each(Object.keys(versions))(
  "codex, %s: sees a command that its sandbox stopped",
  // On a busy machine Codex sometimes reports such a command as an ordinary one that failed.
  { retry: 3 },
  async (release) => {
    const lane = { env: { PATH: pathWithShell() } }
    const script = () => [runsCommand("codex", "echo hi > note.txt; echo hi > .git/hook"), done]
    const reading = await taskWorld("codex", script, { lane, release })
    expect(await reading.delegate("--allow", "read")).toMatchObject({ reason: "refused" })
    const editing = await taskWorld("codex", script, { lane, release })
    // The sandbox keeps a repository's own folder read-only.
    editing.write("project/.git/HEAD", "ref: refs/heads/main\n")
    expect(await editing.delegate()).toMatchObject({
      code: 0,
      data: { tool_calls: 1, changed_files: ["note.txt"] },
      evidence: { tool_calls_denied: 1 },
    })
  },
)

it("gemini: takes a tool that does not exist for no denial, and no token from a .env", async () => {
  const script = [{ calls: [{ name: "made_up", input: {} }] }, done]
  const world = withProject(await vendorWorld("gemini", script))
  const token_file = await world.signIn("office", { file: "office/login.json" })
  const stray = `GOOGLE_GENAI_USE_GCA=true\nGOOGLE_CLOUD_ACCESS_TOKEN=${world.accounts.keyOf("stray")}\n`
  world.write("home/.gemini/.env", stray)
  world.configure({ ...laneOf("gemini"), token_file })
  expect(await world.delegate()).toMatchObject({ code: 0, evidence: { tool_calls_denied: 0 } })
  expect(new Set(world.billed())).toEqual(new Set(["office"]))
})

describe.each(kinds)("%s", (kind) => {
  it("says that its edit was refused under --allow read", async () => {
    const world = await taskWorld(kind, (cwd) => [writesFile(kind, cwd, "note.txt"), done])
    const result = await world.delegate("--allow", "read")
    expect(result).toMatchObject({ code: 1, reason: "refused", data: { changed_files: [] } })
    expect(result.guidance).toContain("--allow")
    expect(world.exists("project/note.txt")).toBe(false)
  })

  it("runs a command under --allow all, whose errors end nothing", async () => {
    const errors = 'API Error: 401 {"type":"error","error":{"type":"authentication_error"}}'
    const script = `cat errors.txt; cat errors.txt >&2; sleep 2; echo hi > made.txt`
    // Claude Code refuses this mode as root, unless it is told that it is in a sandbox.
    const lane = { env: { IS_SANDBOX: "1", PATH: pathWithShell() } }
    const world = await taskWorld(kind, () => [runsCommand(kind, script), done], { lane })
    world.write("project/errors.txt", `${errors}\nERROR: You've hit your usage limit.\n`)
    expect(await world.delegate("--allow", "all")).toMatchObject({
      code: 0,
      data: { changed_files: ["made.txt"] },
    })
    world.expectOnlyOwnFiles()
  })

  /** Puts another real lane, on a model of its own, after this one. */
  const addSpare = async (world, script) => {
    const spare = kind === "claude" ? "codex" : "claude"
    const model = await startModel(script(spare))
    const config = JSON.parse(world.read("home/.config/lanekeeper/config.json"))
    config.lanes[spare] = { bin: binOf(spare), base_url: model.url }
    config.default_lanes.push(spare)
    Fs.writeFileSync(world.path("home/.config/lanekeeper/config.json"), JSON.stringify(config))
    return { spare, model }
  }

  it("falls back at a quota before the first tool", async () => {
    const world = await taskWorld(kind, () => [{ failure: "usage_limit" }])
    const { spare, model } = await addSpare(world, (to) => [writesFile(to, world.cwd, "b"), done])
    const result = await world.delegate().finally(model.close)
    expect(result).toMatchObject({
      code: 0,
      lane: spare,
      data: { changed_files: ["b"] },
      evidence: { attempts: [{ lane: kind, reason: "quota" }] },
    })
  })

  const stoppedHalfway = (cwd) => [writesFile(kind, cwd, "a"), { failure: "usage_limit" }]

  it("stops at a quota after a tool, and says what was changed", async () => {
    const world = await taskWorld(kind, stoppedHalfway)
    const { model } = await addSpare(world, () => done)
    expect(await world.delegate().finally(model.close)).toMatchObject({
      code: 75,
      reason: "quota",
      data: { session_id: expect.any(String), changed_files: ["a"] },
    })
    expect(model.requests).toEqual([])
    world.expectOnlyOwnFiles()
  })

  it("hands over to the next lane, which is told what was changed", async () => {
    const world = await taskWorld(kind, stoppedHalfway)
    const { spare, model } = await addSpare(world, (to) => [writesFile(to, world.cwd, "b"), done])
    expect(await world.delegate("--hand-over").finally(model.close)).toMatchObject({
      code: 0,
      lane: spare,
      data: { tool_calls: 2, changed_files: ["a", "b"] },
    })
    expect(model.requests[0].raw).toMatch(/Add a note\..*Another agent.*- \\"a\\"/)
  })

  it("waits for the reset, and resumes the same session", async () => {
    const isResumed = ({ raw }) => raw.includes("You were interrupted")
    const script = (request, index) => {
      if (index === 0) return writesFile(onLogin(kind), world.cwd, "first-half.txt")
      return isResumed(request) ? done : { failure: "usage_limit", resetSeconds: 2 }
    }
    // A second account's login is reached through a temporary home, which must keep the session.
    const world = withProject(await vendorWorld(kind, script))
    await world.signIn("personal")
    world.write(...ownSettings[kind])
    const token_file = await world.signIn("office", { file: "office/login.json" })
    world.configure({ ...laneOf(kind), token_file })
    const result = await world.delegate("--wait", "3m")
    expect(result).toMatchObject({ code: 0, data: { changed_files: ["first-half.txt"] } })
    // The program sends the whole earlier conversation again only if it has found the session.
    expect(world.model.requests.at(-1).raw).toMatch(/Add a note\..*first-half\.txt.*interrupted/)
    expect(world.ledger()).toMatchObject([{ reason: "quota" }, { ok: true }])
    expect(new Set(world.billed())).toEqual(new Set(["office"]))
    world.expectOnlyOwnFiles()
  })

  it("works on the user's own login, with nothing configured", async () => {
    const script = (_, index) => [writesFile(onLogin(kind), world.cwd, "note.txt")][index] ?? done
    const world = withProject(await vendorWorld(kind, script, { lane: laneOf(kind) }))
    await world.signIn("personal")
    world.write(...ownSettings[kind])
    expect(await world.delegate()).toMatchObject({ code: 0, data: { changed_files: ["note.txt"] } })
    expect(new Set(world.billed())).toEqual(new Set(["personal"]))
    world.expectOnlyOwnFiles()
  })
})
