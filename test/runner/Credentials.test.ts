// Sign-ins and installs as the user meets them, with scripts in place of the CLIs.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: The strings are shell scripts.
import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { makeWorld } from "../support/World.js"

const script = (world, name, body) => {
  Fs.chmodSync(world.write(name, `#!/bin/sh\n${body}\n`), 0o700)
  return world.path(name)
}

/** Where each CLI saves a login, its version, and what it prints when it is signed out. */
const clis = {
  codex: [
    "${CODEX_HOME:-$HOME/.codex}/auth.json",
    "0.177.3",
    "Error: Not logged in. Run `codex login` or set CODEX_API_KEY.",
  ],
  claude: [
    "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/.credentials.json",
    "2.1.358",
    "Not logged in · Please run /login",
  ],
  gemini: [
    "${GEMINI_CLI_HOME:-$HOME}/.gemini/oauth_creds.json",
    "0.72.0",
    "Please set an Auth method in your settings",
  ],
  agy: ["$HOME/.gemini/antigravity-cli/antigravity-oauth-token"],
}

const signedOut = (world, kind, more = "") => {
  const [, version, complaint] = clis[kind]
  const cases = `--version) echo ${version} ;; debug) echo '{"models":[{"slug":"m"}]}' ;; ${more}`
  return script(
    world,
    `bin/${kind}`,
    `case $1 in ${cases} *) echo '${complaint}' >&2; exit 1 ;; esac`,
  )
}

/**
 * Runs a suggested command with a CLI that signs in. Like Codex, that one refuses a CODEX_HOME that
 * is not there.
 */
const follow = (world, kind, command) => {
  const save = `file="${clis[kind][0]}"; mkdir -p "\${file%/*}"; echo second > "$file"`
  script(world, `terminal/${kind}`, `[ -d "\${CODEX_HOME:-/}" ] || exit 1\n${save}`)
  execFileSync("/bin/sh", ["-c", command], {
    env: { HOME: world.env.HOME, PATH: `${world.path("terminal")}:/usr/bin:/bin` },
  })
}

describe("the sign-in command of a second account", () => {
  it.each([
    ["codex", "home/.codex/auth.json", "it's b/auth.json"],
    ["codex", "home/.codex/auth.json", "home/.codex/second.json"],
    ["claude", "home/.claude/.credentials.json", "b/.credentials.json"],
    ["gemini", "home/.gemini/oauth_creds.json", "b/.gemini/oauth_creds.json"],
    ["agy", "home/.gemini/antigravity-cli/antigravity-oauth-token", "b/token"],
  ])(
    "of %s leaves %s alone and writes %s, from run and from health",
    async (kind, first, second) => {
      const world = makeWorld()
      if (kind !== "agy") signedOut(world, kind)
      world.write(first, "first\n")
      world.configure({ lanes: { b: { kind, token_file: world.path(second), grace: "200ms" } } })

      const { reason, command } = await world.call("run", { lane: "b", prompt: "hi" })
      expect(reason).toBe("auth_required")
      const [finding] = (await world.call("health")).data.findings
      expect(finding.fixTask).toContain(`     ${command}\n`)
      follow(world, kind, command)
      expect([world.read(first), world.read(second)]).toEqual(["first\n", "second\n"])
    },
  )

  it("follows a lane's own CODEX_HOME, under exec too", async () => {
    const world = makeWorld()
    const bin = signedOut(world, "codex")
    Fs.mkdirSync(world.path("b"))
    world.configure({ lanes: { b: { kind: "codex", env: { CODEX_HOME: world.path("b") } } } })
    const expected = {
      reason: "auth_required",
      command: `CODEX_HOME=${world.path("b")} codex login`,
    }
    expect(await world.call("run", { lane: "b", prompt: "hi" })).toMatchObject(expected)
    await world.cli(["exec", "--lane", "b", "--report", "report", "--", bin, "exec"])
    expect(JSON.parse(world.read("report"))).toMatchObject(expected)
  })

  it("is not offered to a lane with a key of its own", async () => {
    const world = makeWorld()
    signedOut(world, "claude")
    world.configure({ lanes: { b: { kind: "claude", env: { ANTHROPIC_API_KEY: "made-up-1" } } } })
    const results = [
      await world.call("run", { lane: "b", prompt: "hi" }),
      await world.call("health"),
    ]
    expect(results[0].reason).toBe("auth_required")
    expect(JSON.stringify(results)).not.toContain("auth login")
  })
})

it("refuses a sign-in that a run cannot be given, launches nothing, falls back, and tells health", async () => {
  const world = makeWorld()
  signedOut(world, "claude", `-p) : > '${world.path("launched")}' ;;`)
  world.write("home/.claude/.credentials.json", '{"claudeAiOauth":{"refreshToken":"r"}}')
  world.write("home/.claude/settings.json", '\uFEFF{"apiKeyHelper":"echo made-up-secret"}')

  const refused = await world.json(["preflight", "--lane", "claude"])
  expect(refused).toMatchObject({
    code: 69,
    reason: "sign_in_unsupported",
    guidance: expect.stringContaining("apiKeyHelper"),
  })
  expect(JSON.stringify(refused)).not.toContain("made-up-secret")
  expect(await world.call("run", { lane: ["claude", "agy"], prompt: "hi" })).toMatchObject({
    lane: "agy",
  })
  expect(world.exists("launched")).toBe(false)
  expect((await world.call("health")).data.findings).toMatchObject([
    { id: "sign_in_unsupported", severity: "high" },
  ])
})

it("does not pass preflight on an old Google login when a key is selected", async () => {
  const world = makeWorld()
  signedOut(world, "gemini")
  world.write("home/.gemini/oauth_creds.json", '{"refresh_token":"r"}')
  world.write(
    "home/.gemini/settings.json",
    '{"security":{"auth":{"selectedType":"gemini-api-key"}}}',
  )
  expect(await world.call("preflight", { lane: "gemini" })).toMatchObject({
    reason: "auth_required",
  })
})

it("masks a stored login's token when the server echoes it", async () => {
  const world = makeWorld()
  signedOut(
    world,
    "claude",
    "-p) echo 'API Error: 401 no such session as plum-tree-42' >&2; exit 1 ;;",
  )
  world.write(
    "home/.claude/.credentials.json",
    '{"claudeAiOauth":{"accessToken":"plum-tree-42","refreshToken":"r"}}',
  )
  const { evidence } = await world.call("run", { lane: "claude", prompt: "hi" })
  expect(evidence.stderr_tail).toBe("API Error: 401 no such session as …")
})

it("turns off only the features that this Codex has", async () => {
  const world = makeWorld()
  const keepConfig = `exec) /bin/cp "$CODEX_HOME/config.toml" '${world.path("config")}' ;;`
  signedOut(
    world,
    "codex",
    `features) printf 'shell_tool  stable  true\\nnovel  stable  true\\n' ;; ${keepConfig}`,
  )
  await world.call("run", { lane: "codex", prompt: "hi" })
  expect(world.read("config").match(/^features\..*/gm)).toEqual(["features.shell_tool = false"])
})

it("asks Codex for its features again after it has stopped, as behind a launcher that was not changed", async () => {
  const world = makeWorld()
  const keepConfig = `exec) /bin/cp "$CODEX_HOME/config.toml" '${world.path("config")}'; exit 1 ;;`
  signedOut(
    world,
    "codex",
    `features) /bin/cat '${world.write("features", "apps\nhooks\n")}' ;; ${keepConfig}`,
  )
  await world.call("run", { lane: "codex", prompt: "hi" })
  world.write("features", "hooks\n")
  await world.call("run", { lane: "codex", prompt: "hi" })
  expect(world.read("config").match(/^features\..*/gm)).toEqual(["features.hooks = false"])
})

describe("a version manager's shim", () => {
  it.each([
    ["mise", ".local/share/mise", "shims", '"${MISE_DATA_DIR:-$HOME/.local/share/mise}"'],
    ["Volta", ".volta", "bin", '"${VOLTA_HOME:-$HOME/.volta}"'],
    ["asdf", ".asdf", "shims", '"${ASDF_DATA_DIR:-$HOME/.asdf}"'],
  ])("of %s finds its program from the temporary home", async (manager, folder, shims, lookUp) => {
    const world = makeWorld()
    world.write("home/.tool-versions", "tool 1\n")
    script(world, `home/${folder}/installs/tool`, "echo Heard.")
    const needsVersion = manager === "asdf" ? '[ -s "$HOME/.tool-versions" ] || exit 126\n' : ""
    const shim = script(
      world,
      `home/${folder}/${shims}/tool`,
      `${needsVersion}exec ${lookUp}/installs/tool`,
    )
    world.configure({ lanes: { tool: { kind: "command", command: [shim] } } })
    expect(await world.call("run", { lane: "tool", prompt: "hi" })).toMatchObject({
      data: { text: "Heard." },
    })
  })

  it("that fails shows its own message, and says to set bin", async () => {
    const world = makeWorld()
    script(world, "bin/codex", "echo 'mise ERROR codex is not a valid shim' >&2; exit 1")
    const { guidance } = await world.call("preflight", { lane: "codex" })
    expect(guidance).toMatch(/mise ERROR codex is not a valid shim.*set lanes\.codex\.bin/)
  })

  it("that fails only in a later run does the same", async () => {
    const world = makeWorld()
    signedOut(
      world,
      "claude",
      "-p) printf 'Volta error: Could not find executable\\nA hint.\\nAnother.\\n' >&2; exit 126 ;;",
    )
    const { stdout, stderr } = await world.cli(["run", "hi", "--lane", "claude"])
    expect(stdout + stderr).toMatch(
      /set lanes\.claude\.bin[\s\S]*Volta error: Could not find executable/,
    )
  })
})
