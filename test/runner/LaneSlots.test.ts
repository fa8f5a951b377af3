// Real processes that wait for a lane's slots, lend them and die with them.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { describeWithRedis, startRedis } from "../support/Redis.js"
import { binary, isRunning, makeWorld, until } from "../support/World.js"

const lanekeeper = `'${process.execPath}' '${binary}'`
const untilFile = (name) => `until [ -e ${name} ]; do /bin/sleep 0.02; done`
const execLine = (script) => ["exec", "--lane", "one", "--", "/bin/sh", "-c", script]

/** The lane `one` has one slot, and writes down each prompt that it gets. */
const withLane = (world, settings = {}) => {
  world.scripts({ one: `cat >>"$ROOT/served"; echo Done.` }, { concurrency: 1, ...settings })
  return world
}

/** Holds the slot until the file `go` exists. */
const hold = async (world, before = "") => {
  const script = `${before} echo "$$ $LANEKEEPER_SLOTS" >held.tmp; /bin/mv held.tmp held`
  const holder = world.start(execLine(`${script}; ${untilFile("go")}`))
  await until(() => world.exists("held"))
  const [pid, loans] = world.read("held").trim().split(" ")
  return { ...holder, pid, loans }
}

const waitersInFiles = (world) => {
  const queue = world.path("state/slots/lane-one/queue")
  return Fs.existsSync(queue) ? Fs.readdirSync(queue).length : 0
}

const behavesAsLane = (open) => {
  it("serves waiters in order of arrival, past a dead one, with no row for a look", async () => {
    const { world, countWaiters } = await open()
    await hold(withLane(world))
    const waiters = []
    for (const prompt of ["a", "b", "c", "d"]) {
      waiters.push(world.start(["run", prompt, "--wait", "1m"]))
      await until(async () => (await countWaiters()) === waiters.length)
    }
    waiters[0].child.kill("SIGKILL")
    await waiters[0].ended
    world.write("go", "")
    await Promise.all(waiters.map(({ ended }) => ended))
    expect(world.read("served").replace(/\s/g, "")).toBe("bcd")
    expect(world.ledger().filter(({ status }) => status === "concurrency")).toHaveLength(4)
  })

  it("lends a parent's slot at any depth, to one nested call at a time", async () => {
    const { world } = await open()
    const nested = `${lanekeeper} exec --lane one --`
    world.write("inner.sh", `${lanekeeper} run deep && : >inside && ${untilFile("go")}`)
    const script = `${nested} /bin/sh inner.sh & ${untilFile("inside")}
      ${nested} /bin/true; echo "second: $?"; : >go; wait`
    const { code, stdout } = await withLane(world).cli(execLine(script))
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Done.\nsecond: 75\n" })
  })

  it("keeps a killed holder's slot while its processes live, and lends it no more", async () => {
    const { world } = await open()
    const holder = await hold(withLane(world, { grace: "1m" }), "trap '' TERM;")
    holder.child.kill("SIGKILL")
    await until(() => !isRunning(holder.child.pid))
    const env = { LANEKEEPER_SLOTS: holder.loans }
    const { reason } = await world.json(["run", "hi"], { env })
    world.write("go", "")
    await until(() => world.leftovers().folders.length === 0)
    expect(reason).toBe("concurrency")
  })
}

describe("in files", () => {
  behavesAsLane(() => {
    const world = makeWorld()
    return { world, countWaiters: () => waitersInFiles(world) }
  })

  it("waits for slot_wait before the next lane, and then checks the cooldown again", async () => {
    const world = withLane(makeWorld(), { slot_wait: "1m" })
    await hold(world)
    const result = world.call("run", { prompt: "hi", lane: ["one", "agy"] })
    await until(() => waitersInFiles(world) === 1)
    const resetsAt = new Date(Date.now() + 3_600_000)
    world.write("state/cooldowns/one.json", JSON.stringify({ v: 1, until: resetsAt }))
    world.write("go", "")
    expect(await result).toMatchObject({ evidence: { attempts: [{ reason: "quota" }] } })
    expect(world.exists("served")).toBe(false)
  })

  it("lends a slot to no other lane, and takes no other path for a loan", async () => {
    const world = makeWorld()
    world.scripts({ one: "echo Done.", two: "echo Done." }, { concurrency: 1 })
    const { loans } = await hold(world)
    const pools = [loans, "lane-two/../lane-one/0/..", `lane-two/../${loans}`]
    const inTwo = `LANEKEEPER_SLOTS='${pools.join(" ")}' ${lanekeeper} run hi --lane two`
    const { code } = await world.cli(["exec", "--lane", "two", "--", "/bin/sh", "-c", inTwo])
    world.write("go", "")
    expect(code).toBe(75)
  })

  it("keeps a command's place from slot_wait to --wait", async () => {
    const world = withLane(makeWorld(), { slot_wait: "100ms" })
    await hold(world)
    const queue = world.path("state/slots/lane-one/queue")
    const tickets = new Set()
    Fs.mkdirSync(queue, { recursive: true })
    const watcher = Fs.watch(queue, (_, name) => tickets.add(name.split("-")[0]))
    await world.call("run", { prompt: "hi", wait: "100ms" })
    watcher.close()
    world.write("go", "")
    expect(tickets.size).toBe(1)
  })

  it("has a wiki's preflight wait for a slot", async () => {
    const world = withLane(makeWorld())
    world.pages(1)
    await hold(world)
    const result = world.json(["wiki", "sync", "docs", "--out", "wiki"])
    await Promise.race([result, until(() => waitersInFiles(world) === 1)])
    world.write("go", "")
    expect(await result).toMatchObject({ code: 0, evidence: { attempts: [] } })
    expect(world.read("served")).toContain("Topic 1")
  })
})

describeWithRedis("in Redis", () => {
  it("gives an exec a lease that outlasts its own --grace", async () => {
    const { url, client } = await startRedis()
    const world = makeWorld({}, { env: { LANEKEEPER_STATE_URL: url } })
    const script = `: >held; ${untilFile("go")}`
    const { ended } = world.start([
      "exec",
      "--lane",
      "one",
      "--grace",
      "10m",
      "--",
      "/bin/sh",
      "-c",
      script,
    ])
    await until(() => world.exists("held"))
    const [holder] = await client.keys("lanekeeper:v1:holder:*")
    expect(await client.pttl(holder)).toBeGreaterThan(9 * 60_000)
    world.write("go", "")
    await ended
  })

  behavesAsLane(async () => {
    const { url, client } = await startRedis()
    return {
      world: makeWorld({}, { env: { LANEKEEPER_STATE_URL: url } }),
      countWaiters: () => client.zcard("lanekeeper:v1:queue:lane-one"),
    }
  })
})

it("leaves no folder of a nested exec that outlasts the outer one's grace", async () => {
  const world = makeWorld()
  world.write("inner.sh", `trap '' TERM; : >inside; ${untilFile("never")}`)
  const script = `${lanekeeper} exec --grace 1m -- /bin/sh inner.sh & ${untilFile("inside")}`
  const { code } = await world.cli(["exec", "--grace", "50ms", "--", "/bin/sh", "-c", script])
  expect(code).toBe(0)
  world.expectClean()
})
