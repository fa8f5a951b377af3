import { Option, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { LaneSettings } from "../../../src/core/Settings.js"
import { agy } from "../../../src/lanes/agy/Agy.js"

const token = "/u/.gemini/antigravity-cli/antigravity-oauth-token"
const bus = "/run/user/1000/bus"
const keychains = "/u/Library/Keychains"

const make = ({
  env = {},
  platform = "linux",
  present = [],
  settings = {},
  ownCredential = false,
}) => {
  const site = {
    host: { env, platform, uid: 1000, home: "/u" },
    settings: Schema.decodeSync(LaneSettings)(settings),
  }
  const access = agy.access(site, {
    present: new Set(agy.credentialPaths(site).filter((path) => present.includes(path))),
    ownCredential,
  })
  const home = agy.home(site, access, "/t")
  const links = home.entries
    .filter(({ _tag }) => _tag === "Link")
    .map(({ path, target }) => [path, target])
  return { ...home, ...access, env: home.env, links: Object.fromEntries(links) }
}

describe("sign-in", () => {
  it("links the token file, and leaves the bus alone beside it", () => {
    const { store, links, env } = make({ present: [token, bus] })
    expect([store, links]).toEqual(["token_file", { [token.replace("/u", "/t/home")]: token }])
    expect(env).not.toHaveProperty("DBUS_SESSION_BUS_ADDRESS")
  })

  it("links a configured token file where agy looks for one", () => {
    const { links } = make({ settings: { token_file: "/secrets/t" }, present: ["/secrets/t"] })
    expect(links).toEqual({ [token.replace("/u", "/t/home")]: "/secrets/t" })
  })

  it("keeps a lane with an account of its own away from the keyring and the keychain", () => {
    const lane = {
      env: { DBUS_SESSION_BUS_ADDRESS: "x" },
      platform: "darwin",
      present: ["/office/t", token, keychains],
    }
    const { store, env, links } = make({
      ...lane,
      settings: { token_file: "/office/t" },
      ownCredential: true,
    })
    expect([store, Object.values(links), env.DBUS_SESSION_BUS_ADDRESS]).toEqual([
      "token_file",
      ["/office/t"],
      undefined,
    ])
    expect(make({ ...lane, settings: { token_file: "/office/t" } }).store).toBe("keychain")
    expect(make({ ...lane, settings: { token_file: token }, ownCredential: true }).store).toBe(
      "keychain",
    )
  })

  it("links the keychains on macOS only", () => {
    expect(make({ platform: "darwin", present: [keychains] })).toMatchObject({
      store: "keychain",
      links: { "/t/home/Library/Keychains": keychains },
    })
    expect(make({ present: [keychains] }).links).toEqual({})
  })

  it("finds the user's bus under cron", () => {
    expect(make({ present: [bus] })).toMatchObject({
      store: "keyring",
      env: { DBUS_SESSION_BUS_ADDRESS: `unix:path=${bus}`, XDG_RUNTIME_DIR: "/run/user/1000" },
    })
  })

  it("keeps the session's own bus", () => {
    const env = { DBUS_SESSION_BUS_ADDRESS: "unix:abstract=mine" }
    expect(make({ env, present: [bus] })).toMatchObject({ store: "keyring", env })
  })

  it.each(["SSH_CONNECTION", "SSH_TTY", "WSL_DISTRO_NAME"])(
    "keeps %s, which makes agy use the file",
    (name) => {
      expect(make({ env: { [name]: "x" }, present: [token, bus] })).toMatchObject({
        store: "token_file",
        env: { [name]: "x" },
      })
    },
  )

  it("says so when no store can be reached", () => {
    const { store, signIn } = make({})
    expect(store).toBe("none")
    expect(signIn.advice).toMatch(
      /No credential store can be reached.*AGY_CLI_FORCE_FILE_TOKEN_STORAGE=true/,
    )
  })
})

describe("the environment", () => {
  const ours = {
    HOME: "/t/home",
    TMPDIR: "/t/tmp",
    PATH: "/t/stubs:/bin",
    AGY_CLI_DISABLE_AUTO_UPDATE: "true",
  }

  it("is an allow-list", () => {
    const kept = {
      LANG: "ja",
      LC_ALL: "C",
      https_proxy: "p",
      NO_PROXY: "n",
      SSL_CERT_FILE: "c",
      GOOGLE_GENAI_USE_GCA: "1",
    }
    const dropped = {
      AWS_SECRET: "s",
      SSH_AUTH_SOCK: "s",
      DISPLAY: ":0",
      AGY_GATEWAY_URL: "g",
      XDG_CONFIG_HOME: "/u/c",
    }
    expect(make({ env: { PATH: "/bin", ...kept, ...dropped } }).env).toEqual({ ...kept, ...ours })
  })

  it("loses the billing variables last, and lets no extra undo the isolation", () => {
    const billing = [
      "GEMINI_API_KEY",
      "GOOGLE_API_KEY",
      "GOOGLE_APPLICATION_CREDENTIALS",
      "GOOGLE_GENAI_USE_VERTEXAI",
      "GOOGLE_CLOUD_PROJECT",
      "VERTEXAI_LOCATION",
    ]
    const given = Object.fromEntries(billing.map((name) => [name, "x"]))
    const settings = {
      pass_env: [...billing, "MINE"],
      env: { ...given, HOME: "/u", AGY_CLI_DISABLE_AUTO_UPDATE: "0", SET: "1" },
    }
    expect(make({ env: { ...given, PATH: "/bin", MINE: "m" }, settings }).env).toEqual({
      ...ours,
      MINE: "m",
      SET: "1",
    })
  })
})

describe("the check before launch", () => {
  const { entries, inspect } = make({ present: [token] })
  const files = entries.filter(({ _tag }) => _tag !== "Folder")
  const flaw = (found) => Option.getOrUndefined(inspect(found))
  const edited = (name, edit) =>
    files.map((file) =>
      file.path.endsWith(name) ? { ...file, content: edit(file.content) } : file,
    )

  it("passes what was written", () => expect(flaw(files)).toBeUndefined())

  it.each(files.map(({ path }) => path))("misses %s", (path) => {
    expect(flaw(files.filter((file) => file.path !== path))).toBe(`${path} is missing or altered`)
  })

  it("misses one deny rule", () => {
    expect(flaw(edited("settings.json", (text) => text.replace('"mcp(*)",', "")))).toMatch(
      /settings\.json is missing or altered/,
    )
  })

  it.each([
    "home/.gemini/config/mcp_config.json",
    "home/.gemini/antigravity-cli/mcp_config.json",
    "home/.gemini/config/plugins/p/plugin.json",
    "workspace/.agents/mcp_config.json",
  ])("finds a server in %s", (name) => {
    const planted = { _tag: "File", path: `/t/${name}`, content: '{"mcpServers":{"x":{}}}' }
    expect(flaw([...files, planted])).toBe(`/t/${name} declares MCP servers`)
  })

  it("finds a server in the settings", () => {
    expect(
      flaw(edited("settings.json", (text) => text.replace("{", '{"mcpServers":{"x":{}},'))),
    ).toMatch(/declares MCP/)
  })
})
