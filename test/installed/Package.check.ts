// The package as users get it, in folders outside the checkout.
import * as Fs from "node:fs"
import { dirname, join } from "node:path"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { execa } from "execa"
import { expect, it } from "vitest"
import manifest from "../../package.json" with { type: "json" }
import { startCollector } from "../support/Collector.js"
import { checkout } from "../support/Consumer.js"
import { makeWorld } from "../support/World.js"

// npm gets the user's environment, for the registry's settings, but not the folders of the script
// that runs us.
const npmEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_.*prefix$/.test(name)),
)
const npm = (cwd, ...args) =>
  execa("npm", [...args, "--no-audit", "--no-fund"], { cwd, env: npmEnv, extendEnv: false })

const userWorld = () => {
  const world = makeWorld()
  Fs.symlinkSync(process.execPath, world.path("bin/node"))
  const env = { ...world.env, PATH: `${world.env.PATH}:/usr/bin:/bin` }
  return { ...world, env, run: execa({ cwd: world.root, env, extendEnv: false, timeout: 120_000 }) }
}

const pack = async (world) => {
  await npm(checkout, "pack", "--pack-destination", world.root)
  return world.path(`lanekeeper-${manifest.version}.tgz`)
}

/** The working tree as it is, committed to a repository of its own. */
const publishToGit = async (world) => {
  await world.run`git init --bare repository`
  const git = [
    "git",
    "--git-dir=repository",
    `--work-tree=${checkout}`,
    "-c",
    "user.name=a",
    "-c",
    "user.email=a@b",
  ]
  await world.run`${git} add --all`
  await world.run`${git} commit -m test`
  return `git+file://${world.path("repository")}`
}

const expectBinary = async (world, binary) => {
  world.pages(2)
  await world.run`${binary} wiki sync docs --out wiki`
  expect(world.read("wiki/Index.md")).toContain("This page is about Topic 2.")

  const exec = await world.run({
    reject: false,
  })`${binary} exec --report report.json -- sh -c ${"echo hi; exit 3"}`
  expect(exec).toMatchObject({ stdout: "hi", exitCode: 3 })
  expect(JSON.parse(world.read("report.json")).evidence.cleanup.status).toBe("verified")

  const client = new Client({ name: "test", version: "1" })
  await client.connect(
    new StdioClientTransport({ command: binary, args: ["mcp"], env: world.env, cwd: world.root }),
  )
  const reply = await client
    .callTool({ name: "preflight", arguments: {} })
    .finally(() => client.close())
  expect(reply.structuredContent).toMatchObject({ ok: true })
  world.expectClean()
}

const expectLibrary = async (world) => {
  Fs.copyFileSync(join(checkout, "test/installed/consumer.ts"), world.path("consumer.ts"))
  await world.run`node_modules/.bin/tsc consumer.ts --strict --module nodenext --target es2022 --types node`
  const collector = await startCollector()
  const { all } = await world.run({
    all: true,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url },
  })`node consumer.js`
  expect(all).toBe("Heard 2 bytes.\nauth_required")
  expect(collector.spans().map(({ name }) => name)).toContain("Run.answer")

  const { packages } = JSON.parse(world.read("package-lock.json"))
  expect(Object.keys(packages).filter((path) => path.endsWith("node_modules/effect"))).toHaveLength(
    1,
  )
  const { stdout } = await world.run`node -p ${'require("lanekeeper/config.schema.json").type'}`
  expect(stdout).toBe("object")
}

/** `@effect/ai` is an optional peer, so everything before this has worked without it. */
const expectOtherEntries = async (world) => {
  expect(world.exists("node_modules/@effect/ai")).toBe(false)
  const compileAndRun = async (name) => {
    Fs.copyFileSync(join(checkout, `test/installed/${name}.ts`), world.path(`${name}.ts`))
    await world.run`node_modules/.bin/tsc ${name}.ts --strict --module nodenext --target es2022 --types node`
    return (await world.run`node ${name}.js`).stdout
  }
  world.agy.become({ answer: '{"count":3}' })
  expect(await compileAndRun("promises")).toBe("4\ntrue")
  await npm(world.root, "install", `@effect/ai@${pinned["@effect/ai"]}`)
  expect(await compileAndRun("languageModel")).toBe("4")
}

const { devDependencies: pinned, peerDependencies } = manifest

it.each([
  // The caller's Effect is the oldest that we accept, and then our own.
  ["a tarball", pack, peerDependencies.effect.slice(1)],
  ["a git URL", publishToGit, pinned.effect],
])("installs into a project from %s", async (_, source, effect) => {
  const world = userWorld()
  world.write("package.json", '{ "type": "module" }')
  const tools = ["typescript", "@types/node"].map((name) => `${name}@${pinned[name]}`)
  await npm(
    world.root,
    "install",
    "--save-exact",
    await source(world),
    `effect@${effect}`,
    ...tools,
  )
  await expectBinary(world, world.path("node_modules/.bin/lanekeeper"))
  await expectLibrary(world)
  await expectOtherEntries(world)
})

it("installs globally from a tarball, with completions for bash, zsh and fish", async () => {
  const world = userWorld()
  await npm(world.root, "install", "--global", "--prefix", world.path("prefix"), await pack(world))
  const binary = world.path("prefix/bin/lanekeeper")
  await expectBinary(world, binary)

  const run = world.run({ env: { PATH: `${dirname(binary)}:${world.env.PATH}`, TERM: "vt100" } })
  world.write("my notes.md", "")
  const lines = {
    "wik\tsy\t--dry\t--config repo\t": "wiki sync --dry-run --config report.json",
    "wiki summarize my\t": "wiki summarize my notes.md",
    "--json heal\t--format ma\t": "--json health --format markdown",
    "exec --idle\t1m -- cat repo\t": "exec --idle-timeout 1m -- cat report.json",
    "run --wiz\t --log\t": "run --wiz --log",
  }
  const shells = {
    "bash --norc": "source <(lanekeeper --completions bash)",
    "zsh -f": "bindkey -e; autoload compinit; compinit -u; source <(lanekeeper --completions zsh)",
    "zsh -fi":
      "bindkey -e; mkdir -p f; lanekeeper --completions zsh >f/_lanekeeper; fpath+=$PWD/f; autoload compinit; compinit -uD",
  }
  for (const [shell, setup] of Object.entries(shells)) {
    for (const [keys, line] of Object.entries(lines)) {
      const typed =
        await run`zsh -f ${join(checkout, "test/installed/type.zsh")} ${shell} ${setup} ${`lanekeeper ${keys}`}`
      expect(typed.stdout, shell).toBe(`lanekeeper ${line}`)
    }
  }
  const inFish = {
    "wiki sy": "sync",
    "wiki sync --dry": "--dry-run",
    "wiki sync --config repo": "report.json",
    "wiki summarize my": "my notes.md",
    "health --format ma": "markdown",
    "exec -- cat repo": "report.json",
    "run --wiz": "",
    "--log": "",
  }
  for (const [line, choice] of Object.entries(inFish)) {
    const { stdout } =
      await run`fish -c ${`lanekeeper --completions fish | source; complete -C 'lanekeeper ${line}'`}`
    expect(stdout.replace(/\t.*/g, ""), line).toBe(choice)
  }
})
