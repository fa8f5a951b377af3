// Runs the BullMQ example as three machines. Each has its own state folder, and they share only
// Redis and the account.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { Queue } from "bullmq"
import { buildSync } from "esbuild"
import { expect, it, onTestFinished, vi } from "vitest"
import { checkout, makeConsumer } from "../support/Consumer.js"
import { describeWithRedis, startRedis } from "../support/Redis.js"
import { isRunning, makeWorld, quotaLine, rowsOf, until } from "../support/World.js"

const startWorkers = (world, redis) => {
  const outfile = join(makeConsumer(world), "worker.js")
  buildSync({ entryPoints: [join(checkout, "examples/bullmq-worker.ts")], outfile })
  return ["a", "b", "c"].map((name) => {
    const state = {
      LANEKEEPER_STATE_URL: redis.url,
      LANEKEEPER_STATE_DIR: world.path(name),
      JOB_LOCK_MILLIS: "6000",
      JOB_WAIT: "0s",
    }
    const child = spawn(process.execPath, [outfile], {
      env: { ...world.env, ...state },
      stdio: ["ignore", "ignore", "inherit"],
    })
    onTestFinished(() => void child.kill("SIGKILL"))
    return Object.assign(child, { ledger: () => rowsOf(world.path(name, "ledger.jsonl")) })
  })
}

/** Counts the most runs that overlapped, by the simulator's own records. */
const mostAtOnce = (agy) => {
  const ends = agy.events().filter(({ name }) => name === "finished")
  const spans = agy.launches().map(({ pid, at }) => [at, ends.find((end) => end.pid === pid).at])
  return Math.max(
    ...spans.map(([at]) => spans.filter(([from, to]) => from <= at && at < to).length),
  )
}

describeWithRedis("three workers", () => {
  it("keep one account's limits between them", { timeout: 300_000 }, async () => {
    const redis = await startRedis()
    const world = makeWorld()
    const { agy } = world
    world.configure({ slot_lease: "6s", lanes: { agy: { concurrency: 2, grace: "200ms" } } })
    const workers = startWorkers(world, redis)
    const queue = new Queue("prompts", { connection: redis.client })
    onTestFinished(() => queue.close())
    const add = (...prompts) =>
      queue.addBulk(prompts.map((prompt) => ({ name: prompt, data: { prompt } })))
    const counted = (state, count) => async () => (await queue.getJobCountByTypes(state)) === count
    const hurry = (condition) =>
      vi.waitUntil(() => queue.promoteJobs().then(condition), { timeout: 90_000, interval: 400 })
    await until(async () => (await queue.getWorkersCount()) === 3)

    // Six jobs start at once, and four are delayed.
    agy.become({ waitsFor: world.path("first") })
    await add("1", "22", "333", "4444", "55555", "666666")
    await until(async () => agy.launches().length >= 2 && (await counted("delayed", 4)()))
    world.write("first", "")
    await hurry(counted("completed", 6))
    expect(mostAtOnce(agy)).toBe(2)
    const answers = (await queue.getCompleted()).map(({ returnvalue }) => returnvalue)
    expect(answers.sort()).toEqual([1, 2, 3, 4, 5, 6].map((bytes) => `Heard ${bytes} bytes.`))

    // One quota error stops them all, until its reset.
    agy.become({ after: { stderr: `Error: ${quotaLine("2h")}\n`, exit: 1 } })
    await add("spends it")
    await until(counted("delayed", 1))
    const isStopped = (worker) => worker.ledger().some(({ status }) => status === "cooldown")
    await vi.waitUntil(
      () => workers.every(isStopped) || add("a", "b", "c").then(() => false),
      60_000,
    )
    await until(async () => (await queue.getJobCountByTypes("waiting", "active")) === 0)
    expect(agy.launches()).toHaveLength(7)
    for (const { delay } of await queue.getDelayed()) expect(delay / 3_600_000).toBeCloseTo(2, 1)
    await queue.drain(true)
    await redis.client.del("lanekeeper:v1:cooldown:agy")

    // With both slots held, a killed worker's job can run again only in the slot that it held.
    agy.become({ waitsFor: world.path("second") })
    await add("x", "y")
    await until(() => agy.launches().length === 9)
    const [holder] = await redis.client.zrange("lanekeeper:v1:slots:lane-agy", 0, 0)
    const victim = workers.find(({ pid }) => holder.includes(`:${pid}:`))
    victim.kill("SIGKILL")
    const running = () => agy.launches().filter(({ pid }) => isRunning(pid))
    await hurry(() => agy.launches().length > 9 && running().length === 2)
    expect(running().map(({ prompt }) => prompt)).toEqual(expect.arrayContaining(["x", "y"]))
    world.write("second", "")
    await until(counted("completed", 8))

    // A sign-in pauses the queue, and the job waits unspent.
    agy.become({ revoked: true })
    const [job] = await add("later")
    await until(async () => (await queue.isPaused()) && (await job.getState()) === "waiting")
    expect(await queue.getJob(job.id)).toMatchObject({ attemptsMade: 0 })
    expect(await queue.getFailedCount()).toBe(0)

    // So do spent credits.
    agy.become({ after: { stderr: "Error: Your credit balance is too low.\n", exit: 1 } })
    await queue.resume()
    const isOutOfCredits = (worker) =>
      worker.ledger().some(({ reason }) => reason === "credits_depleted")
    await until(() => workers.some(isOutOfCredits))
    await until(async () => (await queue.isPaused()) && (await job.getState()) === "waiting")
    expect(await queue.getFailedCount()).toBe(0)

    for (const worker of workers.filter((worker) => worker !== victim)) {
      worker.kill("SIGTERM")
      expect(await once(worker, "exit")).toEqual([0, null])
    }
    world.expectClean()
  })
})
