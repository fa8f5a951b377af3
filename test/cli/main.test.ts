import { once } from "node:events"
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { PATH } from "../support/Misbehaving.js"
import { makeWorld, signInCommand } from "../support/World.js"

const keys = ["ok", "status", "error", "reason", "lane", "guidance", "command", "data", "evidence"]

it("prints only the answer for a person, from an argument or stdin", async () => {
  const world = makeWorld()
  expect(await world.cli(["run", "--", "--version"])).toEqual({
    code: 0,
    stdout: "Heard 9 bytes.\n",
    stderr: "",
  })
  expect(await world.cli(["run"], { input: "日本" })).toMatchObject({
    code: 0,
    stdout: "Heard 6 bytes.\n",
  })
})

it("tells a person what happened and what to run next", async () => {
  const world = makeWorld({}, { signedIn: false })
  world.pages(2)
  const { code, stdout } = await world.cli(["wiki", "sync", "docs", "--out", "wiki"])
  expect(code).toBe(77)
  expect(stdout).toMatch(
    /^Pages: 2 added.*\nagy: need_input \(auth_required\)\nagy is signed out\./,
  )
  expect(stdout.endsWith(`\n\n  ${signInCommand}\n`)).toBe(true)
})

it("counts one conflict in the singular", async () => {
  const world = makeWorld()
  world.write("docs/a.md", "# A\n\nOurs.")
  world.write("wiki/a.md", "Theirs.")
  const { stdout } = await world.cli(["wiki", "sync", "docs", "--out", "wiki", "--lane", "extract"])
  expect(stdout).toContain("0 unchanged, 1 conflict.")
})

it.each([
  [["run", "--jsno"], "", "usage", /--jsno/],
  [["run", "hi", "--timeout", "soon"], "", "usage", /--timeout: "soon" is not a duration/],
  [["run", "hi", "--lane", "nope"], "", "usage", /no lane "nope"/],
  [["run", "hi", "--lane", "extract"], "", "usage", /only the wiki commands/],
  [["run"], " \n", "usage", /prompt: must not be empty/],
  [["run"], Buffer.from([0xff]), "input_unreadable", /stdin is not UTF-8/],
  [["wiki", "summarize", "/dev/zero"], "", "input_too_large", /32 MiB/],
  [
    ["wiki", "sync", "docs", "--out", "w", "--concurrency", "0"],
    "",
    "usage",
    /--concurrency: must be a whole/,
  ],
  [["pin", "--config", "missing.json"], "", "config_invalid", /missing\.json/],
])("answers %j with one document and exit 2", async (args, input, reason, guidance) => {
  const world = makeWorld()
  const { code, stdout } = await world.cli([...args, "--json"], { input })
  const result = JSON.parse(stdout)
  expect([code, Object.keys(result)]).toEqual([2, keys])
  expect(result).toMatchObject({
    error: "InvalidInput",
    reason,
    guidance: expect.stringMatching(guidance),
  })
  expect(world.agy.launches()).toEqual([])
})

it("does not call it a success when the answer could not be written", async () => {
  const world = makeWorld()
  const { child, ended } = world.start(["run", "hi"])
  child.stdout.destroy()
  expect(await ended).toMatchObject({
    code: 74,
    stderr: expect.stringMatching(/could not be written to stdout.*EPIPE/),
  })
  world.expectClean()
})

it("keeps usage errors and logs off stdout", async () => {
  const world = makeWorld()
  expect(await world.cli(["run", "--jsno"])).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("--jsno"),
  })
  const { stdout, stderr } = await world.cli(["run", "hi", "--json", "--verbose"])
  expect(Object.keys(JSON.parse(stdout))).toEqual(keys)
  expect(stderr).toContain("cleanup verified")
})

it.each([[["run", "hi", "--input", "-"]], [["wiki", "summarize"]]])(
  "keeps the error of %j out of the file that was to hold the answer",
  async (args) => {
    const world = makeWorld({}, { signedIn: false })
    const options = { input: "# Rivers\n\nThey flow." }
    expect(await world.cli(args, options)).toEqual({
      code: 77,
      stdout: "",
      stderr: expect.stringContaining("agy is signed out."),
    })
    expect(await world.json(args, options)).toMatchObject({
      code: 77,
      error: "AuthRequired",
      stderr: "",
    })
  },
)

it("prints the report of any other command's failure on stdout", async () => {
  expect(await makeWorld({}, { signedIn: false }).cli(["preflight"])).toEqual({
    code: 77,
    stdout: expect.stringContaining("agy is signed out."),
    stderr: "",
  })
})

it("leaves a piped stdin blocking, for the other programs that read it", async () => {
  const world = makeWorld()
  // The lane's parent is its guardian, whose parent is lanekeeper.
  world.scripts({ peek: "grep flags /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/fdinfo/0" })
  const { stdout } = await world.cli(["run", "hi"])
  const [, flags] = /^flags:\s+(\d+)$/m.exec(stdout)
  expect(Number.parseInt(flags, 8) & Fs.constants.O_NONBLOCK).toBe(0)
})

it("prints plain help, its version and completions without touching any state", async () => {
  const world = makeWorld()
  const { version } = JSON.parse(Fs.readFileSync("package.json", "utf8"))
  expect((await world.cli(["--help"])).stdout).toMatch(/^Usage: lanekeeper COMMAND[\n -~]*$/)
  expect((await world.json(["--version"])).data).toEqual({ version })
  expect((await world.cli(["--completions", "bash"])).stdout).toContain("--canary")
  expect(world.exists("state")).toBe(false)
})

it("never reads a configuration from the working folder", async () => {
  const world = makeWorld()
  for (const name of ["config.json", "lanekeeper.json", "lanekeeper/config.json"])
    world.write(name, "{")
  expect((await world.cli(["preflight"], { env: { XDG_CONFIG_HOME: "." } })).code).toBe(0)
})

it("loads no package for a feature that a command does not use", async () => {
  const world = makeWorld()
  // Node notes `fetch`, which the span exporter needs, in its list of modules.
  const loaded = "[...Object.keys(require.cache), ...process.moduleLoadList]"
  const hook = world.write("hook.cjs", `process.on("exit", () => console.error(${loaded}.join()))`)
  const featuresOf = async (...args) => {
    const { stderr } = await world.cli(args, { env: { NODE_OPTIONS: `--require ${hook}` } })
    return [...new Set(stderr.match(/ioredis|modelcontextprotocol|lezer|undici/g))]
  }
  expect(await featuresOf("preflight")).toEqual([])
  expect(await featuresOf("mcp")).toContain("modelcontextprotocol")
})

/** Starts `exec` on a script, and waits for its first output. */
const execStarted = async (script) => {
  const { child, ended } = makeWorld().start(["exec", "--", "sh", "-c", script], { env: { PATH } })
  await once(child.stdout, "data")
  return { child, ended }
}

const saysGoodbye = "trap 'echo goodbye; exit' TERM; echo hello; sleep 600 & wait"

it("passes on what a command prints after our SIGTERM", async () => {
  const { child, ended } = await execStarted(saysGoodbye)
  child.kill("SIGTERM")
  expect(await ended).toMatchObject({ code: 143, stdout: "hello\ngoodbye\n" })
})

it("opens no debugger on SIGUSR1, and goes on", async () => {
  const { child, ended } = await execStarted("echo hello; sleep 0.5")
  child.kill("SIGUSR1")
  expect(await ended).toEqual({ code: 0, stdout: "hello\n", stderr: "" })
})

it("refuses in words to start anything under Bun", async () => {
  const world = makeWorld()
  const hook = world.write("hook.cjs", 'process.versions.bun = "1.5.0"')
  const env = { PATH, NODE_OPTIONS: `--require ${hook}` }
  const { code, stderr } = await world.cli(["exec", "--", "touch", "ran"], { env })
  expect([code, world.exists("ran")]).toEqual([126, false])
  expect(stderr).toMatch(/under Bun\. Run it with Node/)
})
