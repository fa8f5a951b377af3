// A machine that runs agent loops. Redis, git and the worker are real, and Inngest is a stand-in.
// Each server has an address of its own.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { expect, onTestFinished } from "vitest"
import { startInngest } from "../../fixtures/inngest/server.js"
import { git, gitEnv, startWorker } from "../../fixtures/inngest/worker.js"
import { startRedis } from "./Redis.js"
import { makeWorld, rowsOf, until } from "./World.js"

export const minutes = (count) => count * 60_000

export const limits = {
  maxRetries: 5,
  maxIterations: 7,
  retryLadder: ["claude"],
  prdPath: "plans/prd.json",
}

// The plan stage takes S1 first, because of its priority.
const stories = [
  { id: "S2", title: "Second", priority: 2, passes: false },
  { id: "S1", title: "First", priority: 1, passes: false },
]

export const makeSite = async ({ signed = false, onFailure, loop: settings } = {}) => {
  const keys = signed ? { signingKey: "ab".repeat(32), eventKey: "made-up-event-key" } : {}
  const env = { ...gitEnv, INNGEST_SIGNING_KEY: keys.signingKey, INNGEST_EVENT_KEY: keys.eventKey }
  const world = makeWorld({}, { signedIn: false, env })
  const [root, project] = [world.path("loops"), world.path("my project")]
  const redis = await startRedis()
  const inngest = await startInngest(keys)
  const worker = await startWorker({ inngestUrl: inngest.url, redis, root, onFailure, ...keys })
  onTestFinished(() => Promise.all([inngest.stop(), worker.stop()]))

  const addresses = {
    redis_url: redis.url,
    inngest_url: inngest.url,
    worker_url: worker.url,
    worktree_root: root,
  }
  const configure = (more, others) =>
    world.configure({ loop: { ...addresses, min_functions: 6, ...more }, ...others })
  configure(settings)
  world.write("my project/plans/prd.json", JSON.stringify({ title: "Shop", stories }))
  git(project, "init", "-b", "main")
  git(project, "add", ".")
  git(project, "commit", "-m", "Begin")

  const eventsOf = (id) => inngest.events.filter(({ data }) => data.loopId === id)
  const runningRuns = (id) => {
    const triggers = new Set(eventsOf(id).map(({ internal_id }) => internal_id))
    return inngest.runs.filter(
      ({ status, trigger }) => status === "RUNNING" && triggers.has(trigger.eventIds[0]),
    )
  }
  /** The options of the loops that are started from now on. */
  const options = { ...limits }
  const start = (id) =>
    worker.send({ name: "agent/loop.started", data: { loopId: id, project, ...options } })
  const settled = (id) => until(() => runningRuns(id).length === 0)

  const holds = new Map()
  worker.before = (stage, { loopId }) => holds.get(`${loopId} ${stage}`)?.()
  /** Stops a loop as it next enters a stage. `reached` gives the function that lets it go on. */
  const hold = (id, stage) => {
    const key = `${id} ${stage}`
    const entered = new Promise((onEntered) => {
      holds.set(key, () => {
        holds.delete(key)
        return new Promise((resolve, reject) => {
          const release = (error) => (error ? reject(error) : resolve())
          onEntered(release)
        })
      })
    })
    const reached = entered.then(async (release) => {
      await until(() => runningRuns(id).length === 1)
      return release
    })
    return { reached }
  }

  /** Gives all that Redis holds, without the times to live. */
  const dump = async (pattern = "*") => {
    const names = (await redis.client.keys(pattern)).sort()
    const entries = await Promise.all(names.map(async (key) => [key, await redis.client.dump(key)]))
    return Object.fromEntries(entries)
  }
  const diagnose = async (id, more, clock) =>
    (await world.call("diagnoseLoops", { id, ...more }, clock)).data.loops[0]

  return {
    world,
    root,
    project,
    redis,
    inngest,
    worker,
    configure,
    options,
    eventsOf,
    start,
    settled,
    hold,
    dump,
    diagnose,
    call: world.call,
    folder: (id) => world.path("loops", id),
    git: (...args) => git(project, ...args),
    fix: (id, more, clock) => diagnose(id, { fix: true, ...more }, clock),
    receipts: () => rowsOf(world.path("state/loop/receipts.jsonl")),
    resent: () => inngest.events.filter(({ id }) => id.startsWith("lanekeeper-")),

    /** Runs a loop until Inngest loses a story's event `name`, or with no name to its end. */
    run: async (id, name, storyId = "S1") => {
      inngest.loses = (event) =>
        event.name === `agent/loop.${name}` && event.data.storyId === storyId
      await start(id)
      await settled(id)
      inngest.loses = () => false
    },

    /** Starts a loop and holds it in a stage. The result releases it, or makes it fail. */
    runTo: async (id, stage) => {
      const { reached } = hold(id, stage)
      await start(id)
      return reached
    },

    /** Leaves a loop's running run without its job, as a crash of Inngest does. */
    crash: (id, status = "RUNNING") => {
      const [run] = runningRuns(id)
      inngest.jobs.set(run.id, "none")
      return Object.assign(run, { status })
    },

    /** Commits a file to the project that conflicts with the work on story S1. */
    clash: () => {
      world.write("my project/S1.txt", "another's work\n")
      git(project, "add", "S1.txt")
      git(project, "commit", "-m", "Clash")
    },

    /** Simulates passing time, by moving back every time that the product reads. */
    age: async (millis) => {
      const { client } = redis
      inngest.age(millis)
      for (const key of await client.keys("agent-loop:claim:*"))
        await client.pexpire(key, (await client.pttl(key)) - millis)
      for (const key of await client.keys("agent-loop:progress:*")) {
        const earlier = (time) => new Date(Date.parse(time) - millis).toISOString()
        await client.lset(key, -1, (await client.lindex(key, -1)).replace(/(?<=^### )\S+/, earlier))
      }
      for (const key of await client.keys("lanekeeper:loop:v1:fixes:*")) {
        for (const [story, text] of Object.entries(await client.hgetall(key))) {
          await client.hset(
            key,
            story,
            text.replace(/(?<="at":)\d+/, (at) => at - millis),
          )
        }
      }
    },

    /** Starts a process in a folder, and gives the function that ends it. */
    agent: async (cwd) => {
      const child = spawn("sh", ["-c", "read _", "the secret prompt"], { cwd })
      onTestFinished(() => void child.kill("SIGKILL"))
      await once(child, "spawn")
      return () => child.kill("SIGKILL") && once(child, "close")
    },

    /** Does `work`, and expects Redis, Inngest and the receipts to be as they were. */
    untouched: async (work) => {
      const state = async () => ({
        redis: await dump(),
        events: inngest.events.length,
        runs: inngest.runs.map(({ status }) => status),
        receipts: rowsOf(world.path("state/loop/receipts.jsonl")),
      })
      const before = await state()
      const result = await work()
      expect(await state()).toEqual(before)
      return result
    },
  }
}
