// Whatever a release stored opens whole in every later one. The samples' README says how each was
// made.
import { spawn } from "node:child_process"
import { createHash } from "node:crypto"
import { once } from "node:events"
import * as Fs from "node:fs"
import * as Path from "node:path"
import { fileURLToPath } from "node:url"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { makeSite, minutes } from "./support/Loops.js"
import { describeWithRedis, startRedis } from "./support/Redis.js"
import { makeWorld } from "./support/World.js"

const samples = fileURLToPath(new URL("../fixtures/released/0.1.0", import.meta.url))

/** A minute after the samples were made, and two hours before the quota in them resets. */
const soonAfter = "2026-12-26T11:39:00.000Z"

const sha256 = (content) => createHash("sha256").update(content).digest("hex")

const fill = (text, values) =>
  text.replace(
    /@([A-Z_]+)@/g,
    (_, name) => values[name] ?? expect.unreachable(`@${name}@ has no value.`),
  )

const sample = (name, values = {}) =>
  fill(Fs.readFileSync(Path.join(samples, name), "utf8"), values)

/** Copies a folder of samples to a place in the world, and returns the paths of the copies. */
const restoreFolder = (world, name, values = {}, destination = name) =>
  Fs.readdirSync(Path.join(samples, name), { recursive: true })
    .filter((file) => Fs.statSync(Path.join(samples, name, file)).isFile())
    .map((file) =>
      world.write(
        Path.join(destination, fill(file, values)),
        sample(Path.join(name, file), values),
      ),
    )

const restoreConfig = (world, addresses) =>
  world.write("home/.config/lanekeeper/config.json", sample("config.json", addresses))

const restoreKeys = async (client, name, values) => {
  for (const line of sample(name, values).trim().split("\n")) {
    const { key, type, pttl, value } = JSON.parse(line)
    if (type === "string") await client.set(key, value)
    if (type === "hash") await client.hset(key, value)
    if (type === "zset") await client.zadd(key, value[1], value[0])
    if (type === "stream") for (const [id, fields] of value) await client.xadd(key, id, ...fields)
    if (pttl > 0) await client.pexpire(key, pttl)
  }
}

describe("the configuration of 0.1.0", () => {
  const configured = () => {
    const world = makeWorld({}, { signedIn: false, env: { MY_PROXY: "proxy" } })
    const unused = "http://127.0.0.1:9"
    restoreConfig(world, {
      REDIS_URL: world.path("no.sock"),
      INNGEST_URL: unused,
      WORKER_URL: unused,
    })
    return world
  }

  it("gives the fallback order, a timeout in seconds and a command's variables", async () => {
    const world = configured()
    expect(await world.call("run", { prompt: "hi" })).toMatchObject({
      lane: "local",
      data: { text: "こんにちは proxy" },
    })
    expect(world.ledger()).toMatchObject([
      { provider: "slow", timedOut: true },
      { provider: "local", ok: true },
    ])
  })

  it("gives a second account its program, token file, model and timeout", async () => {
    const world = configured()
    world.env.PATH = world.path("empty")
    world.write("home/office/antigravity-oauth-token", '{"token":{"refresh_token":"office"}}')
    expect((await world.call("run", { lane: "office", prompt: "hi" })).data).toMatchObject({
      text: "Heard 2 bytes.",
    })
    const { args } = world.agy.launches().at(-1)
    const valueAfter = (flag) => args[args.indexOf(flag) + 1]
    expect([valueAfter("--model"), valueAfter("--print-timeout")]).toEqual([
      "Gemini 3.8 Flash (Low)",
      "1h30m",
    ])
  })
})

describe("the state folder of 0.1.0", () => {
  it("has a ledger in which health reads every row, and to which a run adds", async () => {
    const world = makeWorld()
    const released = sample("state/ledger.jsonl", { ROOT: world.root })
    world.write("state/ledger.jsonl", released)

    const { data, evidence } = await world.call("health", { now: soonAfter })
    expect(evidence).toMatchObject({ rows: 11, unreadable_rows: 0, later_rows: 0 })
    expect(data.lanes).toMatchObject([
      { provider: "local", state: "broken", attempts: 3, successes: 0 },
      { provider: "office", state: "broken", attempts: 1, successes: 0 },
      { provider: "spent", state: "waiting", attempts: 1, successes: 0 },
      { provider: "slow", state: "unsteady", attempts: 1, successes: 0 },
      {
        provider: "agy",
        state: "healthy",
        attempts: 3,
        successes: 3,
        last_success: "2026-12-26T11:37:53.174Z",
      },
    ])
    expect(data.findings).toMatchObject([
      { provider: "local", id: "lane_outage_unrepaired", evidence: { message: "壊れた" } },
      { provider: "office", id: "auth_required" },
      { provider: "spent", id: "quota", evidence: { resets_at: "2026-12-26T13:37:55.631Z" } },
    ])

    await world.call("exec", { command: ["/bin/true"], stdin: "" })
    expect(world.read("state/ledger.jsonl").slice(0, released.length)).toBe(released)
    expect(world.ledger().slice(11)).toMatchObject([{ op: "exec", ok: true }])
  })

  /**
   * A world that has the programs which the release pinned and cached. They note what they are
   * asked.
   */
  const withPrograms = () => {
    const world = makeWorld()
    Fs.cpSync(Path.join(samples, "programs"), world.path("bin"), { recursive: true })
    world.write("home/.codex/auth.json", '{"OPENAI_API_KEY":"made-up"}')
    return world
  }

  it("has a pin that admits the pinned program and no other", async () => {
    const world = withPrograms()
    restoreFolder(world, "state/pins")
    const pinned = { version: "1.5.6", sha256: sha256(world.read("bin/agy")) }
    expect((await world.call("preflight")).evidence).toMatchObject({
      version: "1.5.6",
      auth_marker: "token_file",
    })

    Fs.appendFileSync(world.path("bin/agy"), "# Another build\n")
    expect(await world.call("preflight")).toMatchObject({
      reason: "version_drift",
      evidence: { pinned },
    })
  })

  /** A cache entry is named after its program's path, and holds while the file's identity does. */
  const withCache = () => {
    const world = withPrograms()
    const values = {}
    for (const program of ["agy", "codex"]) {
      const path = world.path("bin", program)
      const { dev, ino, size, mtimeNs, ctimeNs } = Fs.statSync(path, { bigint: true })
      values[`${program.toUpperCase()}_KEY`] = sha256(`${program}\0${path}`)
      values[`${program.toUpperCase()}_IDENTITY`] = [dev, ino, size, mtimeNs, ctimeNs].join(":")
    }
    restoreFolder(world, "state/binaries", values)
    return world
  }

  it("has a cache entry for agy that is accepted", async () => {
    const world = withCache()
    expect((await world.call("preflight")).evidence).toMatchObject({
      version: "1.5.6",
      auth_marker: "token_file",
    })
    expect(world.exists("bin/agy.asked")).toBe(false)
  })

  it("has a cache entry for Codex that lacks its features, and is refilled once", async () => {
    const world = withCache()
    const ready = { evidence: { version: "0.177.3", auth_marker: "token_file" } }
    expect(await world.call("preflight", { lane: "codex" })).toMatchObject(ready)
    expect(await world.call("preflight", { lane: "codex" })).toMatchObject(ready)
    expect(world.read("bin/codex.asked")).toBe("--version\ndebug models --bundled\nfeatures list\n")
  })

  it("has a cooldown that holds until the quota resets", async () => {
    const world = makeWorld()
    world.configure({ lanes: { spent: { kind: "agy" } } })
    restoreFolder(world, "state/cooldowns")
    onTestFinished(() => void vi.useRealTimers())

    vi.setSystemTime(soonAfter)
    expect(await world.call("preflight", { lane: "spent" })).toMatchObject({
      reason: "quota",
      evidence: { cooldown_until: "2026-12-26T13:37:55.621Z", retry_after_seconds: 7136 },
    })
    vi.setSystemTime("2026-12-26T13:37:56Z")
    expect((await world.call("preflight", { lane: "spent" })).evidence).toMatchObject({
      auth_marker: "token_file",
    })
  })

  it("has a slot that is held until its holder's heartbeat stops", async () => {
    const world = makeWorld({}, { lane: { concurrency: 1 } })
    const [holder] = restoreFolder(world, "state/slots")
    expect(await world.call("preflight")).toMatchObject({ reason: "concurrency" })
    Fs.utimesSync(holder, 1, 1)
    expect((await world.call("preflight")).evidence).toMatchObject({ auth_marker: "token_file" })
  })
})

it("sweeps a dead run of 0.1.0: it ends the noted child and hands back the saved token", async () => {
  const world = makeWorld()
  // This child has no marker in its environment, so only the run's notes lead to it.
  const child = spawn("/bin/sleep", ["600"], { env: {}, detached: true, stdio: "ignore" })
  onTestFinished(() => void child.kill("SIGKILL"))
  const ended = once(child, "exit")
  // The release named a run's owner by its start time, its boot and its PID namespace.
  const start = Fs.readFileSync(`/proc/${child.pid}/stat`, "latin1").split(" ")[21]
  const boot = sha256(Fs.readFileSync("/proc/sys/kernel/random/boot_id")).slice(0, 8)
  const namespace = Fs.readlinkSync("/proc/self/ns/pid").replace(/\D/g, "")
  const values = {
    ROOT: world.root,
    TMPDIR: world.tmp,
    CHILD: child.pid,
    START: start,
    REALM: `${boot}-${namespace}`,
  }
  restoreFolder(world, "tmp", values, Path.basename(world.tmp))

  const result = await world.call("sweep")
  // Other tests start unreadable processes, which a sweep by an ordinary user is right to doubt.
  if (result._tag) expect(result.guidance).toMatch(/cannot be inspected/)
  expect(result.data).toMatchObject({
    swept: [{ owner_pid: 5000001, processes: [child.pid] }],
    left_alone: [],
  })
  expect(await ended).toEqual([null, "SIGTERM"])
  expect(Fs.readFileSync(world.tokenFile, "utf8")).toBe(
    '{"token":{"refresh_token":"the-next-token"}}',
  )
  expect(Fs.readdirSync(world.tmp)).toEqual([])
})

describeWithRedis("the Redis keys of 0.1.0", () => {
  it("give another machine's slot, cooldown and ledger", async () => {
    const redis = await startRedis()
    const world = makeWorld({}, { env: { LANEKEEPER_STATE_URL: redis.url } })
    world.configure({ lanes: { agy: { concurrency: 1 }, spent: { kind: "agy" } } })
    await restoreKeys(redis.client, "redis/shared.jsonl", {
      ROOT: world.root,
      LEASE_END: Date.now() + minutes(10),
    })

    const { data, evidence } = await world.call("health", { now: soonAfter })
    expect(evidence).toMatchObject({ rows: 2, unreadable_rows: 0 })
    expect(data.lanes).toMatchObject([
      { provider: "spent", state: "waiting" },
      { provider: "agy", state: "healthy", last_success: "2026-12-26T11:37:57.974Z" },
    ])

    expect(await world.call("preflight", { lane: "agy" })).toMatchObject({ reason: "concurrency" })
    const cooling = await world.call("preflight", { lane: "spent" })
    expect(cooling.reason).toBe("quota")
    expect(cooling.evidence.retry_after_seconds).toBeGreaterThan(7000)
    expect(cooling.evidence.retry_after_seconds).toBeLessThanOrEqual(7200)
  })

  it("give a loop's state, lock and count of fixes, and the next receipt follows the release's", async () => {
    const site = await makeSite()
    const { world, redis, inngest, worker } = site
    restoreConfig(world, { REDIS_URL: redis.url, INNGEST_URL: inngest.url, WORKER_URL: worker.url })
    const released = sample("state/loop/receipts.jsonl")
    restoreFolder(world, "state/loop")
    await site.run("a", "story.passed")
    await restoreKeys(redis.client, "redis/loop.jsonl", { NOW: Date.now() })

    // By the sample's `stall_after`, it is too early for a fix. The state is no news, so no receipt
    // is written.
    await site.age(minutes(15))
    const watched = await site.untouched(() => site.call("checkLoops"))
    expect(watched.data.loops).toMatchObject([
      { loop_id: "a", diagnosis: "CHAIN_BROKEN", fix: null },
    ])

    expect((await site.untouched(() => site.fix("a"))).fix).toMatchObject({ outcome: "waiting" })
    await redis.client.del("lanekeeper:loop:v1:lock:a")
    expect((await site.fix("a")).fix).toMatchObject({ outcome: "fixed", attempt: 2 })
    await site.settled("a")

    expect(world.read("state/loop/receipts.jsonl").slice(0, released.length)).toBe(released)
    const [, releasedFix, ...added] = site.receipts()
    const { v, source, component, action, metadata } = releasedFix
    expect(added).toMatchObject([
      {
        v,
        source,
        component,
        action,
        metadata: { ...metadata, outcome: "fixed", attempt: 2, event_id: expect.any(String) },
      },
    ])
  })
})
