// What `--lane` gives a command: an account, a place in a queue, and a watch on its CLI.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { areClose } from "../../../src/runner/exec/Lanes.js"
import { PATH } from "../../support/Misbehaving.js"
import { binary, makeWorld, quotaLine, until } from "../../support/World.js"

const shellWorld = (lanes = {}, env = {}) => {
  const world = makeWorld({}, { env })
  world.env.PATH += `:${PATH}`
  world.configure({ lanes })
  const exec = async (flags, ...command) => {
    const ended = await world.cli(["exec", "--report", "report", ...flags, "--", ...command])
    return { ...JSON.parse(world.read("report")), ...ended }
  }
  /** Puts a script on PATH. */
  const program = (name, script) =>
    Fs.chmodSync(world.write(`bin/${name}`, `#!/bin/sh\n${script}\n`), 0o755)
  return { ...world, exec, program }
}

describe("the account", () => {
  const others = { ANTHROPIC_API_KEY: "sk-a", CLAUDE_CODE_OAUTH_TOKEN: "token-a", KEPT: "yes" }
  const print = 'echo "$ANTHROPIC_API_KEY,$CLAUDE_CODE_OAUTH_TOKEN,$ANTHROPIC_BASE_URL,$KEPT"'
  const b = { kind: "claude", env: { ANTHROPIC_API_KEY: "sk-b" }, base_url: "http://127.0.0.1:1" }

  it("replaces the caller's own, and a lane that names none changes nothing", async () => {
    const world = shellWorld({ b }, others)
    const printed = async (lane) => (await world.exec(["--lane", lane], "sh", "-c", print)).stdout
    expect(await printed("b")).toBe("sk-b,,http://127.0.0.1:1,yes\n")
    expect(await printed("claude")).toBe("sk-a,token-a,,yes\n")
  })

  it("hides none of the caller's programs with its PATH", async () => {
    const world = shellWorld({ b: { env: { PATH: "/nowhere" } } })
    const { stdout } = await world.exec(["--lane", "b"], "sh", "-c", "echo $PATH")
    expect(stdout).toBe(`/nowhere:${world.env.PATH}\n`)
  })

  it("reaches agy through a home in which all else is the user's own", async () => {
    const world = shellWorld({ b: { kind: "agy", token_file: "~/b-token" } })
    world.write("home/b-token", JSON.stringify({ token: { refresh_token: "1//0account-b" } }))
    world.write("home/.gitconfig", "mine\n")
    const script = "cd; cat .gitconfig .gemini/antigravity-cli/*-token; echo new > .gemini/added"
    const { stdout } = await world.exec(["--lane", "b"], "sh", "-c", script)
    expect(stdout).toMatch(/^mine\n.*account-b/)
    expect(world.read("home/.gemini/added")).toBe("new\n")
    expect(Fs.readFileSync(world.tokenFile, "utf8")).not.toContain("account-b")
    world.expectClean()
  })

  it("loses nothing that a command renames or replaces in that home", async () => {
    const world = shellWorld({ b: { kind: "agy", token_file: "~/b-token" } })
    world.write("home/b-token", JSON.stringify({ token: { refresh_token: "1//0account-b" } }))
    for (const name of ["rc", "saved", "thing", "x", "y"])
      world.write(`home/${name}`, `old ${name}`)
    const script = `cd; mv rc rc.bak; echo new > rc; echo new > s; mv s saved; ln -s /usr link
      rm thing; mkdir thing; echo data > thing/data; mv x y; echo new > x`
    const { stderr } = await world.exec(["--lane", "b"], "sh", "-c", script)
    const texts = ["rc.bak", "rc", "saved", "x", "y"].map((name) => world.read(`home/${name}`))
    expect(texts).toEqual(["old rc", "new\n", "new\n", "old x", "old y"])
    expect(Fs.readlinkSync(world.path("home/link"))).toBe("/usr")
    const [, kept] = /thing could not be updated.* is in (.*)\./.exec(stderr)
    expect(Fs.readFileSync(`${kept}/data`, "utf8")).toBe("data\n")
  })

  it("does not pass to another lane in a nested call, and does to a call without one", async () => {
    const c = { kind: "claude", env: { ANTHROPIC_API_KEY: "sk-c" } }
    const world = shellWorld({ b, c }, { ...others, ANTHROPIC_API_KEY: "sk-user-1234" })
    world.write("print.sh", `${print}; env | grep -c sk-user`)
    const nested = (flags) => `'${process.execPath}' '${binary}' exec ${flags} -- sh print.sh`
    const script = ["--lane c", "--lane claude", ""].map(nested).join("; ")
    const { stdout } = await world.exec(["--lane", "b"], "sh", "-c", script)
    expect(stdout.replaceAll("token-a", "")).toBe(
      "sk-c,,,yes\n0\n,,,yes\n0\nsk-b,,http://127.0.0.1:1,yes\n0\n",
    )
  })

  it.each([
    'model_provider = "gw"',
    'model_provider = "gw"\nmodel_providers.gw = { requires_openai_auth = true, env_key = "GW" }',
  ])("takes Codex off a provider with a key of its own: %s", async (settings) => {
    const world = shellWorld({ b: { kind: "codex", env: { CODEX_API_KEY: "sk-b" } } })
    world.write("home/.codex/config.toml", settings)
    const { stdout } = await world.exec(
      ["--lane", "b"],
      "sh",
      "-c",
      'cat "$CODEX_HOME/config.toml"',
    )
    expect(stdout).toContain('model_provider = "openai"')
  })

  it("reaches Codex through a home that stays, and follows the user's own", async () => {
    const world = shellWorld({ b: { kind: "codex", token_file: "~/b.json" } })
    const loginOf = (key) => JSON.stringify({ OPENAI_API_KEY: key })
    world.write("home/b.json", loginOf("sk-b"))
    world.write("home/.codex/auth.json", loginOf("sk-a"))
    world.write("home/.codex/old.md", "")
    const inHome = async (script) =>
      (await world.exec(["--lane", "b"], "sh", "-c", `cd "$CODEX_HOME"; ${script}`)).stdout
    const signIn = `rm auth.json; echo '${loginOf("sk-new")}' > auth.json`
    const [folder, login] = (await inHome(`pwd; cat auth.json; touch sessions/1; ${signIn}`)).split(
      "\n",
    )
    expect([folder, login]).toEqual([expect.stringContaining("state/homes/b-"), loginOf("sk-b")])
    expect(world.exists("home/.codex/sessions/1")).toBe(true)
    expect(world.read("home/b.json")).toContain("sk-new")
    expect(world.read("home/.codex/auth.json")).toContain("sk-a")

    Fs.renameSync(world.path("home/.codex/old.md"), world.path("home/.codex/new.md"))
    expect(await inHome("pwd; echo *.md; rm new.md; echo edited > new.md")).toBe(
      `${folder}\nnew.md\n`,
    )
    await inHome("true")
    expect(world.read("home/.codex/new.md")).toBe("edited\n")
  })

  it.each([
    ["a login that is missing", { kind: "codex", token_file: "/nonexistent" }, 77, "/nonexistent"],
    ["a kind that takes none", { token_file: "/nonexistent" }, 69, "lanes.b.kind"],
    ["settings that would outrank it", b, 69, "apiKeyHelper"],
    ["a key in the settings", b, 69, "ANTHROPIC_API_KEY", '{"env":{"ANTHROPIC_API_KEY":"sk-a"}}'],
  ])(
    "is refused for %s",
    async (_, lane, code, cause, settings = '{"apiKeyHelper":"echo sk-a"}') => {
      const world = shellWorld({ b: lane })
      world.write(".claude/settings.json", settings)
      const result = await world.exec(["--lane", "b"], "touch", "ran")
      expect(result).toMatchObject({ code, guidance: expect.stringContaining(cause) })
      expect(world.exists("ran")).toBe(false)
    },
  )
})

describe("a warning", () => {
  it("names the lane that was probably meant", async () => {
    const world = shellWorld()
    expect(await world.exec(["--lane", "codx"], "true")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Did you mean codex?"),
    })
    expect(await world.exec(["--lane", "deepseek"], "true")).toMatchObject({ stderr: "" })
  })

  it.each([
    ["claued", true],
    ["Claude", true],
    ["claudes", true],
    ["clause", true],
    ["laude", true],
    ["claude-b", false],
    ["cloudy", false],
  ])("takes %s to be close to claude: %s", (name, isClose) => {
    expect(areClose(name, "claude")).toBe(isClose)
  })

  it("says that the binary differs from the pin", async () => {
    const world = shellWorld()
    await world.call("pin", { lane: "agy" })
    expect(await world.exec(["--lane", "agy"], "agy", "--version")).toMatchObject({ stderr: "" })
    Fs.appendFileSync(world.path("bin/agy"), "\n")
    expect(await world.exec(["--lane", "agy"], "agy", "--version")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("lanekeeper pin"),
    })
  })
})

describe("several lanes", () => {
  const both = ["--lane", "agy", "--lane", "other"]
  const spend = (reset) => `echo ran >> runs; echo "error: ${quotaLine(reset)}" >&2; exit 1`

  it("never run a command twice, and then give it to the first that can start", async () => {
    const world = shellWorld()
    const flags = [...both, "--wait", "3h"]
    expect(await world.exec(flags, "sh", "-c", spend("2h"))).toMatchObject({ reason: "quota" })
    expect(world.read("runs")).toBe("ran\n")
    expect(await world.exec(both, "sh", "-c", "echo $LANEKEEPER_LANE")).toMatchObject({
      lane: "other",
      stdout: "other\n",
      evidence: { attempts: [{ lane: "agy", reason: "quota" }] },
    })
  })

  it("never run a command again after its timeout", async () => {
    const world = shellWorld()
    const result = await world.exec([...both, "--timeout", "500ms"], "sleep", "60")
    expect([result.code, world.ledger().length]).toEqual([124, 1])
  })

  it("do not give a CLI the lane of another one", async () => {
    const world = shellWorld()
    world.program("codex", "touch ran")
    world.write(
      "state/cooldowns/codex.json",
      JSON.stringify({ v: 1, until: "2999-01-01T00:00:00Z" }),
    )
    const result = await world.exec(["--lane", "codex", "--lane", "claude"], "codex", "exec", "Go.")
    expect(result).toMatchObject({
      code: 75,
      stderr: expect.stringContaining("not the CLI of claude"),
    })
    expect(world.exists("ran")).toBe(false)
  })

  it("wait for a cooldown", async () => {
    const world = shellWorld()
    await world.exec(["--lane", "agy"], "sh", "-c", spend("3s"))
    expect(await world.exec(["--lane", "agy", "--wait", "2m"], "true")).toMatchObject({ code: 0 })
  })

  it("wait for a slot", async () => {
    const world = shellWorld({ one: { concurrency: 1 } })
    const hold = "touch held; while [ ! -e go ]; do sleep 0.05; done"
    const holder = world.cli(["exec", "--lane", "one", "--", "sh", "-c", hold])
    await until(() => world.exists("held"))
    const waiter = world.start(["exec", "--lane", "one", "--wait", "2m", "--", "true"])
    waiter.child.stderr.once("data", () => world.write("go", ""))
    expect(await Promise.all([holder, waiter.ended])).toMatchObject([{ code: 0 }, { code: 0 }])
  })
})

it("clears a finding only with an answer from the lane's own CLI", async () => {
  const world = shellWorld()
  const needsRepair = async () => (await world.call("health")).concern !== undefined
  world.program(
    "codex",
    'echo "ERROR: unexpected status 401 Unauthorized: Missing bearer" >&2; exit 1',
  )
  await world.exec(["--lane", "codex"], "codex", "exec", "Hello.")
  expect(await needsRepair()).toBe(true)

  world.program("codex", "echo Hello.")
  for (const command of [["true"], ["echo", "hi"], ["codex", "--version"], ["codex", "login"]]) {
    await world.exec(["--lane", "codex"], ...command)
    expect([command, await needsRepair()]).toEqual([command, true])
  }
  await world.exec(["--lane", "codex"], "codex", "exec", "Hello.")
  expect(await needsRepair()).toBe(false)
})

describe("a CLI that retries", () => {
  const retry = (error_status, error) =>
    `echo '${JSON.stringify({ type: "system", subtype: "api_retry", attempt: 2, max_retries: 10, retry_delay_ms: 500, error_status, error, session_id: "s" })}'`
  const opening = `echo '{"type":"system","subtype":"init","session_id":"s"}'`
  const deadKey = `${opening}; ${retry(401, "authentication_failed")}`
  const claude = ["claude", "-p", "Hello.", "--output-format=stream-json"]

  it("is ended at a dead key, also inside a script", async () => {
    const world = shellWorld()
    world.program("claude", `${deadKey}; sleep 100`)
    for (const command of [claude, ["sh", "-c", `cd . && ${claude.join(" ")}`]]) {
      const result = await world.exec(["--lane", "claude", "--timeout", "1m"], ...command)
      expect(result).toMatchObject({ code: 77, reason: "auth_required" })
    }
  })

  it("is left to refresh its login at the first 401, and is told to replace a lane's key", async () => {
    const world = shellWorld({ b: { kind: "claude", env: { ANTHROPIC_API_KEY: "sk-b" } } })
    world.program(
      "claude",
      `${deadKey.replace('"attempt":2', '"attempt":1')}; sleep 1; touch went-on; exit 1`,
    )
    const keyed = await world.exec(["--lane", "b"], ...claude)
    expect(keyed.guidance).toContain("Replace that key")
    Fs.rmSync(world.path("went-on"), { force: true })
    await world.exec(["--lane", "claude"], ...claude)
    expect(world.exists("went-on")).toBe(true)
  })

  it("is left to retry a passing fault, which a timeout then names", async () => {
    const world = shellWorld()
    world.program("claude", `${opening}; ${retry(529, "overloaded")}; sleep 100`)
    const result = await world.exec(["--lane", "claude", "--timeout", "1s"], ...claude)
    expect(result).toMatchObject({ code: 124, guidance: expect.stringContaining("retrying") })
    expect(result.guidance).not.toContain("raise")
  })

  it.each([
    ["a script with a fallback of its own", "claude -p Hello. || echo no"],
    ["a test that replays its events", `${deadKey}; sleep 1`],
  ])("does not end %s", async (_, script) => {
    const world = shellWorld()
    world.program("claude", `${deadKey}; sleep 1; exit 1`)
    const result = await world.exec(["--lane", "claude"], "sh", "-c", `${script}; touch finished`)
    expect([result.code, world.exists("finished")]).toEqual([0, true])
  })
})

it("lends its only slot to a nested call, and leaves no folder of either", async () => {
  const world = shellWorld({ one: { concurrency: 1 } })
  const inner = [process.execPath, binary, "exec", "--lane", "one", "--", "echo", "inside"]
  expect(await world.exec(["--lane", "one"], ...inner)).toMatchObject({
    code: 0,
    stdout: "inside\n",
  })
  world.expectClean()
})
