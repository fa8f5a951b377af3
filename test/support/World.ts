// A user's machine in a temporary folder: a home, a state folder, a TMPDIR and a simulated agy on
// PATH.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { expect, onTestFinished, vi } from "vitest"
import { install } from "../../fixtures/agy/install.js"
import { Lanekeeper } from "../../src/index.js"

export const binary = fileURLToPath(new URL("../../bin/lanekeeper.js", import.meta.url))
export const refreshToken = "1//0made-up-refresh-token"
export const signInCommand = "agy -p 'Reply with exactly OK.' --print-timeout 5m"

export const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 10 })

export const rowsOf = (file) =>
  Fs.existsSync(file)
    ? Fs.readFileSync(file, "utf8").split("\n").filter(Boolean).map(JSON.parse)
    : []

/**
 * By pid alone, so that it shares no blind spot with the product's marker. A zombie runs no more.
 */
export const isRunning = (pid) => {
  try {
    return !/\) [ZX] /.test(Fs.readFileSync(`/proc/${pid}/stat`, "latin1"))
  } catch {
    return false
  }
}

const clockAhead = (millis) =>
  Object.assign(Clock.make(), { unsafeCurrentTimeMillis: () => Date.now() + millis })

export const scratch = () => {
  const folder = Fs.realpathSync(Fs.mkdtempSync(join(tmpdir(), "lk-test-")))
  onTestFinished(() => Fs.rmSync(folder, { recursive: true, force: true }))
  return folder
}

export const makeWorld = (
  scenario = {},
  { signedIn = true, lane = {}, env: extraEnv = {} } = {},
) => {
  const root = scratch()
  const path = (...parts) => join(root, ...parts)
  const write = (name, content) => {
    Fs.mkdirSync(dirname(path(name)), { recursive: true })
    Fs.writeFileSync(path(name), content)
    return path(name)
  }
  const agy = install(path("bin"), scenario)
  // The space and the quote must survive the hooks' shell.
  const tmp = path("it's tmp")
  Fs.mkdirSync(tmp)
  const env = {
    PATH: path("bin"),
    HOME: path("home"),
    TMPDIR: tmp,
    XDG_RUNTIME_DIR: path("run"),
    LANEKEEPER_STATE_DIR: path("state"),
    ...extraEnv,
  }
  const tokenFile = "home/.gemini/antigravity-cli/antigravity-oauth-token"
  const signIn = () =>
    write(
      tokenFile,
      JSON.stringify({ token: { access_token: "ya29.made-up", refresh_token: refreshToken } }),
    )
  const configure = (config) => write("home/.config/lanekeeper/config.json", JSON.stringify(config))
  if (signedIn) signIn()
  configure({ lanes: { agy: { grace: "200ms", ...lane } } })

  const start = (args, { input = "", env: more = {}, cwd = root } = {}) => {
    const child = spawn(process.execPath, [binary, ...args], { cwd, env: { ...env, ...more } })
    onTestFinished(() => void child.kill("SIGKILL"))
    const output = { stdout: "", stderr: "" }
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text))
    child.stdin.on("error", () => {}).end(input)
    return { child, ended: once(child, "close").then(([code]) => ({ code, ...output })) }
  }
  const cli = (args, options) => start(args, options).ended

  const leftovers = () => ({
    folders: Fs.readdirSync(tmp),
    processes: [...agy.launches(), ...agy.events()]
      .flatMap(({ pid, child }) => [pid, child ?? pid])
      .filter(isRunning),
  })

  return {
    root,
    tmp,
    path,
    write,
    agy,
    env,
    signIn,
    configure,
    start,
    cli,
    leftovers,
    tokenFile: path(tokenFile),
    /** Configures lanes of the kind `command`, each a shell script, in fallback order. */
    scripts: (scripts, settings = {}) => {
      const laneOf = (script) => ({
        kind: "command",
        command: ["/bin/sh", "-c", script],
        grace: "200ms",
        env: { PATH: "/usr/bin:/bin", ROOT: root },
        ...settings,
      })
      const lanes = Object.entries(scripts).map(([name, script]) => [name, laneOf(script)])
      configure({ default_lanes: Object.keys(scripts), lanes: Object.fromEntries(lanes) })
    },
    read: (name) => Fs.readFileSync(path(name), "utf8"),
    exists: (name) => Fs.existsSync(path(name)),
    ledger: () => rowsOf(path("state/ledger.jsonl")),
    expectClean: () => expect(leftovers()).toEqual({ folders: [], processes: [] }),
    /** The binary with `--json`: its one document, with the exit code and stderr beside it. */
    json: async (args, options) => {
      const { code, stdout, stderr } = await cli(["--json", ...args], options)
      return { ...JSON.parse(stdout), code, stderr }
    },
    /**
     * The library: what an operation succeeds or fails with. Its clock is `ahead` by so many ms.
     */
    call: (operation, options, { ahead = 0 } = {}) =>
      Lanekeeper.pipe(
        Effect.flatMap((lanekeeper) => lanekeeper[operation](options)),
        // A plain copy of an error gives a readable difference when an assertion fails.
        Effect.catchAll((error) => Effect.succeed({ ...error })),
        Effect.provide(Lanekeeper.layerWith({ env })),
        Logger.withMinimumLogLevel(LogLevel.None),
        ahead === 0 ? identity : Effect.withClock(clockAhead(ahead)),
        Effect.runPromise,
      ),
    pages: (count) => {
      for (let page = 1; page <= count; page++)
        write(
          `docs/page-${String(page).padStart(2, "0")}.md`,
          `# Topic ${page}\n\nText of page ${page}.\n`,
        )
    },
  }
}

/** An account that lives only in the desktop's keyring. */
export const keyringWorld = (scenario = {}, options = {}) =>
  makeWorld(
    { keyring: true, ...scenario },
    { signedIn: false, env: { DBUS_SESSION_BUS_ADDRESS: "unix:path=/nonexistent" }, ...options },
  )

export const quotaLine = (reset) =>
  `Individual quota reached. Please upgrade your subscription to increase your limits. Resets in ${reset}.`
