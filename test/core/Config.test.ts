import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { NodeFileSystem } from "@effect/platform-node"
import Ajv from "ajv"
import { Duration, Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"
import jsonSchema from "../../dist/config.schema.json" with { type: "json" }
import { Config } from "../../src/core/Config.js"
import { Host } from "../../src/core/Host.js"
import { makeWorld } from "../support/World.js"

const load = (env, source = undefined) =>
  Config.pipe(
    Effect.provide(Config.layerWith(source)),
    Effect.provide([Host.layerWith(env), NodeFileSystem.layer]),
    Effect.merge,
    Effect.runPromise,
  )

const loadText = (content) => {
  const world = makeWorld()
  return load(world.env, world.write("given.json", content))
}

it("needs no file", async () => {
  expect(await load({ HOME: "/nonexistent" })).toMatchObject({ default_lanes: ["agy"], lanes: {} })
})

it("prefers the named file, then LANEKEEPER_CONFIG, then XDG_CONFIG_HOME", async () => {
  const { env, write, path } = makeWorld()
  const naming = (file, lane) => write(file, JSON.stringify({ default_lanes: [lane] }))
  naming("xdg/lanekeeper/config.json", "third")
  const xdg = { ...env, XDG_CONFIG_HOME: path("xdg") }
  const both = { ...xdg, LANEKEEPER_CONFIG: naming("b.json", "second") }
  expect((await load(both, naming("a.json", "first"))).default_lanes).toEqual(["first"])
  expect((await load(both)).default_lanes).toEqual(["second"])
  expect((await load(xdg)).default_lanes).toEqual(["third"])
})

it("fills in defaults, and reads paths from the file's folder and the user's home", async () => {
  const world = makeWorld()
  const lanes = {
    agy: { bin: "./tools/agy", token_file: "~/token", timeout: 90 },
    other: { kind: "agy", bin: "agy2" },
  }
  const config = await load(world.env, world.write("etc/c.json", JSON.stringify({ lanes })))
  expect(config.lanes.agy).toMatchObject({
    bin: world.path("etc/tools/agy"),
    token_file: join(world.env.HOME, "token"),
    concurrency: 2,
    timeout: Duration.seconds(90),
    canary_timeout: Duration.seconds(30),
    grace: Duration.seconds(5),
  })
  expect(config.lanes.other.bin).toBe("agy2")
})

it("reads a file with a byte order mark and CRLF as a clean one", async () => {
  expect((await loadText('\uFEFF{\r\n"default_lanes": ["x"]\r\n}\r\n')).default_lanes).toEqual([
    "x",
  ])
})

it("reads a pasted value without its spaces, and the loops' paths from the file's folder", async () => {
  const world = makeWorld()
  const config = {
    lanes: { agy: { model: " m ", pass_env: ["PROXY "] } },
    loop: { restart_command: ["./up", " a"], worktree_root: "trees" },
  }
  expect(await load(world.env, world.write("etc/c.json", JSON.stringify(config)))).toMatchObject({
    lanes: { agy: { model: "m", pass_env: ["PROXY"] } },
    loop: { restart_command: [world.path("etc/up"), " a"], worktree_root: world.path("etc/trees") },
  })
})

it("warns of a key that stands twice", async () => {
  const world = makeWorld()
  const file = world.write("c.json", '{"lanes": {"agy": {"disabled": true}},\n"lanes": {}}')
  expect(await world.json(["preflight", "--lane", "extract", "--config", file])).toMatchObject({
    ok: true,
    stderr: `warning: ${file}: "lanes" stands again on line 2, and only its last value counts.\n`,
  })
})

it.each([
  ['{"lanes":{"agy":{"timout":"5m"}}}', /lanes\.agy\.timout: is unexpected/],
  ['{"lane":{}}', /lane: is unexpected/],
  ['{"loop":{"redis":"x"}}', /loop\.redis: is unexpected/],
  ['{"lanes":{"agy":{"timeout":"soon"}}}', /lanes\.agy\.timeout: is not a duration/],
  ['{"lanes":{"agy":{"timeout":0}}}', /timeout: must be longer than zero/],
  ['{"lanes":{"agy":{"timeout":[5]}}}', /timeout: is not a duration/],
  ['{"lanes":{"agy":{"concurrency":0}}}', /concurrency: must be a whole number above zero/],
  ['{"lanes":{"../up":{}}}', /\.\.\/up: is unexpected/],
  ['{"version":2}', /version: Expected 1/],
  ['{\n"lanes":{},\n}', /given\.json is not valid JSON: .* on line 3\. .*no comma after the last/],
  ["// mine\n{}", /not valid JSON: .*no comment/],
  ['{"lanes":{"agy":{"model":" "}}}', /model: Expected a non empty string/],
  [Buffer.from("\uFEFF{}", "utf16le"), /given\.json is not UTF-8/],
])("names what is wrong with %s", async (content, guidance) => {
  expect(await loadText(content)).toMatchObject({
    reason: "config_invalid",
    guidance: expect.stringMatching(guidance),
  })
})

it.each([
  ['{"lanes":{"a":{"env":"KEY=hunter2"}}}', /lanes\.a\.env: Expected/],
  ['{"lanes":{"a":{"env":{"KEY":["hunter2, actual"]}}}}', /env\.KEY: Expected string$/],
  ['{"lanes":{"a":{"env":{"KEY=hunter2":true}}}}', /env\.KEY=<secret>: Expected string$/],
  ['{"lanes":{"a":{"command":"agent --key hunter2"}}}', /lanes\.a\.command: Expected/],
  ['{"lanes":{"a":{"kind":"hunter2!"}}}', /kind: Expected a name of letters/],
  ['{"lanes":{"a":{"base_url":"ftp://bob:hunter2@host"}}}', /base_url: must be an http/],
  ['{"lanes":{"a":{"grace":"hunter2"}}}', /grace: is not a duration: write 500ms/],
  [
    '{"slot_lease":"hunter2","loop":{"stall_after":"hunter2"}}',
    /slot_lease: is not a.*stall_after: is not a/,
  ],
  ['{"loop":["redis://:hunter2@host"]}', /loop: Expected an object$/],
  ['"hunter2"', /json: Expected an object$/],
  [
    '{"lanes":{"a":{"env":{\n"KEY":\nhunter2\n}}}}',
    /not valid JSON: Unexpected character on line 3\./,
  ],
  ["{\"a\":\n'hunter2'}", /not valid JSON: Unexpected character on line 2\./],
  ["hunter2 at position 1", /not valid JSON: Unexpected character on line 1\./],
])("names the place and not the value in %j", async (content, expected) => {
  const { guidance } = await loadText(content)
  expect(guidance).toMatch(expected)
  expect(guidance).not.toContain("hunter2")
})

it.each([["preflight"], ["gate"]])(
  "does not quote a configuration that %s is given in place of its path",
  async (command) => {
    const env = { LANEKEEPER_CONFIG: '{"lanes":{"a":{"env":{"KEY":"hunter2"}}}}' }
    const result = await makeWorld().json([command], { env, input: "{}" })
    expect(result.guidance).toMatch(/take the path of a file/)
    expect(JSON.stringify(result)).not.toContain("hunter2")
  },
)

it.each(['{"env":{"KEY":hunter2}}', '{"hooks":"hunter2"}'])(
  "does not quote Claude Code's settings %s",
  async (content) => {
    const world = makeWorld()
    const result = await world.json([
      "gate",
      "--install",
      "--settings",
      world.write("settings.json", content),
    ])
    expect(result.reason).toBe("input_unreadable")
    expect(JSON.stringify(result)).not.toContain("hunter2")
  },
)

it("does not quote the password of LANEKEEPER_STATE_URL when the server echoes it", async () => {
  const refusal = "-ERR unknown command 'AUTH', with args beginning with: 'hunter2'\r\n"
  const server = createServer((socket) =>
    socket.on("error", () => {}).once("data", () => socket.write(refusal)),
  )
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const env = { LANEKEEPER_STATE_URL: `redis://:hunter2@127.0.0.1:${server.address().port}` }
  const { guidance } = await makeWorld({}, { env }).call("health")
  expect(guidance).toMatch(/unknown command 'AUTH'.*LANEKEEPER_STATE_URL/)
  expect(guidance).not.toContain("hunter2")
})

it("refuses a named file that is missing", async () => {
  expect((await load({ HOME: "/nonexistent" }, "/nonexistent/c.json")).guidance).toMatch(
    /Cannot read .*c\.json: ENOENT/,
  )
})

const isValid = new Ajv().compile(jsonSchema)
const documented = /```json\n(.*?)```/s.exec(
  readFileSync(new URL("../../docs/configuration.md", import.meta.url), "utf8"),
)
const lane = (settings) => ({ lanes: { a: settings } })

it.each([
  [true, JSON.parse(documented[1])],
  [
    true,
    {
      version: 1,
      slot_lease: "1m30s",
      loop: { min_functions: 0, grace: 0, restart_command: ["x"] },
    },
  ],
  [
    true,
    lane({
      timeout: 1.5,
      grace: "0",
      canary_timeout: "500ms",
      base_url: "https://example.com",
      env: { A: "" },
    }),
  ],
  [false, { lane: {} }],
  [false, { default_lanes: [] }],
  [false, { lanes: { extract: {} } }],
  [false, { lanes: { "../up": {} } }],
  [false, lane({ timout: "5m" })],
  [false, lane({ timeout: "soon" })],
  [false, lane({ grace: -1 })],
  [false, lane({ model: " " })],
  [false, lane({ concurrency: 1.5 })],
  [false, lane({ base_url: "example.com" })],
  [false, lane({ command: "ollama run" })],
])("is judged alike by the JSON Schema: %s for %j", async (valid, config) => {
  const { _tag } = await load({ HOME: "/nonexistent" }, config)
  expect([_tag === undefined, isValid(config)]).toEqual([valid, valid])
})
