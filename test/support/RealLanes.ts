// A user's machine with one of the real agent CLIs as its lane, and a scripted model behind it.
import { execFile } from "node:child_process"
import * as Fs from "node:fs"
import { expect, onTestFinished } from "vitest"
import { startModel } from "../../fixtures/model/server.js"
import { barePath, binOf, versions } from "../../fixtures/real/programs.js"
import { loginFiles, makeAccounts } from "../../fixtures/vendors/accounts.js"
import { startProxy } from "../../fixtures/vendors/proxy.js"
import { makeWorld, scratch } from "./World.js"

export const keys = {
  codex: "CODEX_API_KEY",
  gemini: "GEMINI_API_KEY",
  claude: "ANTHROPIC_API_KEY",
  opencode: "DEEPSEEK_API_KEY",
}
export const kinds = Object.keys(keys)
/** Each program in its newest release, and in the oldest that its lane accepts. */
export const releases = kinds.flatMap((kind) =>
  Object.keys(versions).map((release) => [kind, release]),
)
export const keyOf = (kind) => `sk-made-up-for-${kind}`

/** By working folder and home, and so by nothing that the product itself looks at. */
const processesIn = (folder) =>
  Fs.readdirSync("/proc").filter((pid) => {
    try {
      return `${Fs.readlinkSync(`/proc/${pid}/cwd`)}${Fs.readFileSync(`/proc/${pid}/environ`)}`.includes(
        folder,
      )
    } catch {
      return false
    }
  })

const worldOf = (kind, model, lane, env) => {
  const world = makeWorld({}, { signedIn: false, env: { PATH: barePath, ...env } })
  const configure = (more) =>
    world.configure({
      default_lanes: [kind],
      lanes: { [kind]: { canary_timeout: "2m", ...lane, ...more } },
    })
  configure({})
  const expectLeft = (folders) =>
    expect({ folders, processes: processesIn(world.tmp) }).toEqual({ folders: [], processes: [] })
  const expectClean = () => expectLeft(Fs.readdirSync(world.tmp))
  /** A program on the user's own settings keeps files in their TMPDIR, as it does when run by hand. */
  const expectOnlyOwnFiles = () =>
    expectLeft(
      Fs.readdirSync(world.tmp).filter(
        (name) => !/^(?:(?:claude|codex|gemini)-|opencode$|\.bun-|\.\w+-\d+\.so$)/.test(name),
      ),
    )
  return { ...world, model, configure, expectClean, expectOnlyOwnFiles }
}

/** A lane with a `base_url`, and by default a key. */
export const realWorld = async (
  kind,
  script,
  { lane = {}, keyed = true, env = {}, release, front } = {},
) => {
  const model = await startModel(script, front)
  onTestFinished(model.close)
  const allKeys = Object.fromEntries(kinds.map((name) => [keys[name], keyOf(name)]))
  const settings = { bin: binOf(kind, release), base_url: model.url, ...lane }
  return worldOf(kind, model, settings, { ...(keyed && allKeys), ...env })
}

const ownCommands = {
  codex: [
    "exec",
    "--skip-git-repo-check",
    "--disable",
    "enable_request_compression",
    "--disable",
    "plugins",
    "Hello.",
  ],
  gemini: ["--model", "flash", "--skip-trust", "-p", "Hello."],
  claude: ["-p", "Hello."],
  opencode: ["run", "--title=x", "Hello."],
}

/** What ChatGPT serves to OpenCode, which asks for no list. */
const chatGptModels = ["5.5", "5.6-luna", "5.6-sol", "5.6-terra"].map((name) => ({
  slug: `gpt-${name}`,
}))

// The clouds' libraries would otherwise look for credentials at a metadata address.
const noMetadata = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" }

/**
 * A lane as most users have it: no `base_url` and no key, and the vendors' own hosts, which a proxy
 * plays.
 */
export const vendorWorld = async (kind, script, { lane = {}, release } = {}) => {
  const accounts = makeAccounts()
  const model = await startModel(script, accounts.front)
  const proxy = await startProxy(model.server, scratch())
  const goOffline = () => {
    proxy.close()
    model.close()
  }
  onTestFinished(goOffline)
  const bin = binOf(kind, release)
  const world = worldOf(kind, model, { bin, ...lane }, { ...proxy.env, ...noMetadata })
  const loginFile = `home/${loginFiles[kind]}`

  /**
   * The program as the user runs it in their terminal, on their own settings. Gives its exit code.
   */
  const runOwnCli = (args = ownCommands[kind]) =>
    new Promise((resolve) => {
      const cwd = scratch()
      const env = { ...world.env, TMPDIR: cwd, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }
      const child = execFile(bin, args, { cwd, env }, (error, stdout) =>
        resolve({ code: error?.code ?? 0, stdout }),
      )
      child.stdin.end()
    })

  /** Stores a login. A ChatGPT account has one model, which no release of Codex has built in. */
  const signIn = async (account = "personal", { file = loginFile, ...options } = {}) => {
    const listed =
      kind === "codex"
        ? JSON.parse((await runOwnCli(["debug", "models", "--bundled"])).stdout)
        : undefined
    const models = listed ? [{ ...listed.models[0], slug: `model-of-${account}` }] : chatGptModels
    return world.write(file, accounts.signIn(kind, account, { models, ...options }))
  }
  /** Whose account each request to the model was made on. */
  const billed = () => model.requests.map(({ account }) => account)
  return { ...world, accounts, loginFile, signIn, runOwnCli, goOffline, billed }
}
