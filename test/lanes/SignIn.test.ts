// Checks which sign-in each lane plans to use, given the user's files and variables. These are the
// only tests of macOS and of keyrings.
import { describe, expect, it } from "vitest"
import { agy } from "../../src/lanes/agy/Agy.js"
import { claude } from "../../src/lanes/claude/Claude.js"
import { codex } from "../../src/lanes/codex/Codex.js"
import { gemini } from "../../src/lanes/gemini/Gemini.js"
import { plan, refusalNaming } from "../support/SignIns.js"

const keychains = "/u/Library/Keychains"

describe("claude", () => {
  const file = "/u/.claude/.credentials.json"
  const login = { "/u/.claude": null, [file]: { claudeAiOauth: { refreshToken: "r" } } }
  const withSettings = (settings) => ({ ...login, "/u/.claude/settings.json": settings })
  const folderVariable = "CLAUDE_SECURESTORAGE_CONFIG_DIR"

  it("refreshes in the login's own folder, under Claude Code's lock", () => {
    const { env, linked, source } = plan(claude, { files: login })
    expect([env[folderVariable], env.CLAUDE_CONFIG_DIR, linked, source]).toEqual([
      "/u/.claude",
      undefined,
      [],
      file,
    ])
  })

  it("links a login that Claude Code could not replace", () => {
    const { env, linked } = plan(claude, { files: login, canReplaceTokenFile: false })
    expect([env[folderVariable], linked]).toEqual([undefined, [file]])
  })

  it("on macOS adds no hash to the usual keychain item's name, and still shares the lock", () => {
    const { env, linked, store } = plan(claude, {
      platform: "darwin",
      files: { [keychains]: null, "/u/.claude": null },
    })
    expect([store, env[folderVariable], linked]).toEqual([
      "keychain",
      "",
      [keychains, "/u/.claude"],
    ])
    expect(env.CLAUDE_CONFIG_DIR).toBe("/t/home/config")
  })

  it.each([
    ["the user's CLAUDE_CONFIG_DIR", { env: { CLAUDE_CONFIG_DIR: "/work" } }],
    [
      "a token_file that the keychain holds instead",
      { lane: { token_file: "/work/.credentials.json" } },
    ],
  ])("on macOS asks the keychain for the item of %s", (_, user) => {
    const { env, linked } = plan(claude, {
      ...user,
      platform: "darwin",
      files: { [keychains]: null },
    })
    expect([env[folderVariable], linked]).toEqual(["/work", [keychains]])
  })

  it("on macOS keeps a token_file that exists away from the keychain", () => {
    const lane = { token_file: "/work/login.json" }
    const files = { [keychains]: null, "/work/login.json": login[file] }
    expect(plan(claude, { lane, platform: "darwin", files }).linked).toEqual(["/work/login.json"])
  })

  it("gives a cloud its own variables, with absolute paths, and neither the login nor a key", () => {
    const env = {
      CLAUDE_CODE_USE_VERTEX: "true",
      GOOGLE_APPLICATION_CREDENTIALS: "key.json",
      ANTHROPIC_DEFAULT_SONNET_MODEL: "m",
    }
    const strays = { ANTHROPIC_API_KEY: "k", AWS_SECRET_ACCESS_KEY: "k", GOOGLE_API_KEY: "k" }
    const planned = plan(claude, {
      env: { ...env, ...strays },
      files: { ...login, "/u/.config/gcloud": null },
    })
    expect(planned).toMatchObject({
      source: "CLAUDE_CODE_USE_VERTEX",
      linked: ["/u/.config/gcloud"],
    })
    expect(planned.env).toMatchObject({ ...env, GOOGLE_APPLICATION_CREDENTIALS: "/cwd/key.json" })
    expect([...Object.keys(strays), folderVariable].filter((name) => name in planned.env)).toEqual(
      [],
    )
  })

  it("takes a switch that is off, or that its settings turn off, for none", () => {
    expect(plan(claude, { env: { CLAUDE_CODE_USE_BEDROCK: "0" }, files: login }).source).toBe(file)
    const files = withSettings({ env: { CLAUDE_CODE_USE_BEDROCK: 0 } })
    expect(plan(claude, { env: { CLAUDE_CODE_USE_BEDROCK: "1" }, files }).source).toBe(file)
  })

  it("keeps the user's cloud and helper away from a lane with an account of its own", () => {
    const user = {
      env: { CLAUDE_CODE_USE_BEDROCK: "1", AWS_ACCESS_KEY_ID: "a" },
      files: withSettings({ apiKeyHelper: "x" }),
    }
    const named = plan(claude, { ...user, lane: { token_file: file } })
    expect([named.source, named.env.CLAUDE_CODE_USE_BEDROCK]).toEqual([file, undefined])
    const ownCloud = plan(claude, {
      ...user,
      lane: { env: { CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "b" } },
    })
    expect([ownCloud.env.AWS_PROFILE, ownCloud.env.AWS_ACCESS_KEY_ID]).toEqual(["b", undefined])
  })

  it.each([
    ["apiKeyHelper", { files: withSettings({ apiKeyHelper: "vault read" }) }],
    [
      "apiKeyHelper",
      {
        env: { CLAUDE_CODE_OAUTH_TOKEN: "t" },
        files: withSettings({ apiKeyHelper: "vault read" }),
      },
    ],
    [
      "awsCredentialExport",
      { env: { CLAUDE_CODE_USE_BEDROCK: "1" }, files: withSettings({ awsCredentialExport: "x" }) },
    ],
    ["ANTHROPIC_PROFILE", { env: { ANTHROPIC_PROFILE: "work" }, files: login }],
    [
      "CLAUDE_CODE_USE_BEDROCK",
      { env: { CLAUDE_CODE_USE_BEDROCK: "1" }, files: login, lane: { base_url: "http://h" } },
    ],
    ["/u/.claude/settings.json", { files: withSettings('{"env": {') }],
    ["/u/.claude/settings.json", { files: withSettings(null) }],
  ])("refuses, and names %s", (setting, user) => {
    expect(plan(claude, user)).toMatchObject(refusalNaming(setting))
  })

  it("follows the env of ~/.claude.json, and the proxy and authority of its settings", () => {
    const proxy = { HTTPS_PROXY: "http://proxy", NODE_EXTRA_CA_CERTS: "/ca.pem" }
    const files = {
      ...withSettings({ env: proxy }),
      "/u/.claude.json": { env: { CLAUDE_CODE_USE_BEDROCK: "1" } },
    }
    expect(plan(claude, { files })).toMatchObject({ source: "CLAUDE_CODE_USE_BEDROCK", env: proxy })
  })

  it("uses the exported profile in a lane that only switches to a cloud", () => {
    const user = { env: { AWS_PROFILE: "work" }, lane: { env: { CLAUDE_CODE_USE_BEDROCK: "1" } } }
    expect(plan(claude, user).env.AWS_PROFILE).toBe("work")
  })

  it("never sends the token of the user's gateway to another base_url", () => {
    const files = withSettings({
      env: { ANTHROPIC_BASE_URL: "https://company", ANTHROPIC_AUTH_TOKEN: "t" },
    })
    const user = { files, lane: { base_url: "https://other" } }
    expect(plan(claude, user)).toMatchObject(refusalNaming("ANTHROPIC_BASE_URL"))
    const { env } = plan(claude, { ...user, env: { ANTHROPIC_API_KEY: "k" } })
    expect([env.ANTHROPIC_API_KEY, env.ANTHROPIC_AUTH_TOKEN]).toEqual(["k", undefined])
  })

  it("lets a key outrank apiKeyHelper, as Claude Code does", () => {
    const user = { env: { ANTHROPIC_API_KEY: "k" }, files: withSettings({ apiKeyHelper: "x" }) }
    expect(plan(claude, user).source).toBe("ANTHROPIC_API_KEY")
  })

  it("takes the Console key when the credentials file holds only other services' tokens", () => {
    const files = {
      [file]: { mcpOAuth: { a: { refreshToken: "r" } } },
      "/u/.claude.json": { primaryApiKey: "k" },
    }
    expect(plan(claude, { files })).toMatchObject({
      source: "/u/.claude.json",
      env: { ANTHROPIC_API_KEY: "k" },
    })
    expect(plan(claude, { files, lane: { token_file: "/gone" } }).store).toBe("none")
  })
})

describe("codex", () => {
  const file = "/u/.codex/auth.json"
  const withConfig = (text, files = { [file]: {} }) => ({
    files: { ...files, "/u/.codex/config.toml": text },
  })

  it.each([
    ["keyring", { [file]: {} }],
    ["ephemeral", { [file]: {} }],
    ["auto", {}],
  ])("asks for a login in a file when the store is %s", (store, files) => {
    const planned = plan(codex, withConfig(`cli_auth_credentials_store = "${store}"`, files))
    expect(planned).toMatchObject(refusalNaming("cli_auth_credentials_store", "auth_required"))
  })

  it("uses the file that the store auto fell back to, and a key whatever the store", () => {
    expect(plan(codex, withConfig("cli_auth_credentials_store = 'auto'")).source).toBe(file)
    const user = {
      ...withConfig('cli_auth_credentials_store = "keyring"'),
      env: { CODEX_API_KEY: "k" },
    }
    expect(plan(codex, user).source).toBe("CODEX_API_KEY")
  })

  it("refuses another provider, unless the lane says where to go or whose login to use", () => {
    const user = withConfig(
      'model_provider = "azure" # work\r\n[model_providers.azure]\r\nname = "Azure"\r\n',
    )
    expect(plan(codex, user)).toMatchObject(refusalNaming("model_provider"))
    expect(plan(codex, { ...user, lane: { base_url: "http://h" } }).source).toBe(file)
    expect(plan(codex, { ...user, lane: { token_file: file } }).source).toBe(file)
  })

  it("takes no provider from a table that is not in force", () => {
    expect(plan(codex, withConfig('[profiles.local]\nmodel_provider = "ollama"\n')).source).toBe(
      file,
    )
  })

  it("keeps a stray key away from a lane with a CODEX_HOME of its own, signed in or not", () => {
    const user = {
      env: { CODEX_API_KEY: "k" },
      lane: { env: { CODEX_HOME: "~/b" } },
      files: { "/u/b/auth.json": {} },
    }
    const { source, env } = plan(codex, user)
    expect([source, env.CODEX_API_KEY]).toEqual(["/u/b/auth.json", undefined])
    expect(plan(codex, { ...user, files: {} }).store).toBe("none")
  })

  it("refuses a key that forced_login_method rules out", () => {
    const user = { ...withConfig('forced_login_method = "chatgpt"'), env: { CODEX_API_KEY: "k" } }
    expect(plan(codex, user)).toMatchObject(refusalNaming("forced_login_method"))
  })
})

describe("gemini", () => {
  const file = "/u/.gemini/oauth_creds.json"
  const selecting = (selectedType, more = {}) => ({
    [file]: {},
    "/u/.gemini/settings.json": `// Mine.\n{ "security": { "auth": { "selectedType": "${selectedType}" } } }`,
    ...more,
  })
  const typeOf = ({ written }) =>
    JSON.parse(written(".gemini/settings.json")).security.auth.selectedType

  it("withholds an exported key when a Google login is selected", () => {
    const planned = plan(gemini, {
      env: { GEMINI_API_KEY: "k" },
      files: selecting("oauth-personal"),
    })
    expect([typeOf(planned), planned.source, planned.env.GEMINI_API_KEY]).toEqual([
      "oauth-personal",
      file,
      undefined,
    ])
  })

  it("withholds an old login when a key is selected, even if there is no key", () => {
    const planned = plan(gemini, { files: selecting("gemini-api-key") })
    expect([typeOf(planned), planned.store, planned.linked]).toEqual(["gemini-api-key", "none", []])
  })

  it.each(["/u/.gemini/.env", "/u/.env"])("takes the key from %s, and nothing else", (path) => {
    const files = selecting("gemini-api-key", {
      [path]: '# Keys\r\nexport GEMINI_API_KEY="k"\r\nOTHER=secret\r\n',
    })
    const { env, source } = plan(gemini, { files })
    expect([source, env.GEMINI_API_KEY, env.OTHER]).toEqual([path, "k", undefined])
  })

  it.each([
    [
      "keyring",
      { env: { DBUS_SESSION_BUS_ADDRESS: "unix:x" } },
      { env: { DBUS_SESSION_BUS_ADDRESS: "unix:x" } },
    ],
    ["keychain", { platform: "darwin" }, { linked: [keychains] }],
  ])("reaches a key in the %s", (store, user, expected) => {
    const files = selecting("gemini-api-key", { [keychains]: null })
    expect(plan(gemini, { ...user, files })).toMatchObject({ store, ...expected })
  })

  it("follows a selected Vertex AI, with the project from its .env", () => {
    const planned = plan(gemini, {
      files: selecting("vertex-ai", { "/u/.gemini/.env": "GOOGLE_CLOUD_PROJECT=p" }),
    })
    expect([typeOf(planned), planned.env.GOOGLE_CLOUD_PROJECT, planned.linked]).toEqual([
      "vertex-ai",
      "p",
      [],
    ])
  })

  it("sends a base_url the exported key, and not the selected Google login", () => {
    const user = {
      env: { GEMINI_API_KEY: "k" },
      files: selecting("oauth-personal"),
      lane: { base_url: "http://h" },
    }
    expect(plan(gemini, user)).toMatchObject({ source: "GEMINI_API_KEY", linked: [] })
  })

  it("leaves a .env that is a pipe for Gemini CLI to read", () => {
    expect(plan(gemini, { files: { "/u/.gemini/.env": null } }).linked).toEqual(["/u/.gemini/.env"])
  })

  it("refuses a type that it does not know", () => {
    expect(plan(gemini, { files: selecting("novel") })).toMatchObject(refusalNaming("selectedType"))
  })
})

it("keeps a second agy lane off the keyring's account when its own token file is missing", () => {
  const { env } = plan(agy, {
    env: { DBUS_SESSION_BUS_ADDRESS: "x" },
    lane: { kind: "agy", token_file: "/gone" },
  })
  expect(env.DBUS_SESSION_BUS_ADDRESS).toBeUndefined()
})

it.each([
  ["ANTHROPIC_AUTH_TOKEN", claude, "/u/.claude/.credentials.json"],
  ["CODEX_API_KEY", codex, "/u/.codex/auth.json"],
  ["GEMINI_API_KEY", gemini, "/u/.gemini/oauth_creds.json"],
])(
  "does not send the user's login in place of a %s that pass_env names and that is not set",
  (key, kind, file) => {
    const user = { files: { [file]: {} }, lane: { base_url: "https://gateway", pass_env: [key] } }
    expect(plan(kind, user)).toMatchObject(refusalNaming(key, "auth_required"))
  },
)
