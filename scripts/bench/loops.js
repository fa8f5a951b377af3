// Times `loop diagnose all`, as a whole process, on real Redis, real worktrees, an SDK worker and
// the Inngest stand-in.
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Redis } from "ioredis"
import { startInngest } from "../../fixtures/inngest/server.js"
import { git, gitEnv, startWorker } from "../../fixtures/inngest/worker.js"
import { binary, median, scratch, table } from "./support/measure.js"

const rounds = 5
// Each state, the events of its story so far, and the run that the last of them has.
const states = [
  { diagnosis: "RUNNING", events: 3, claim: true, run: "RUNNING", minutes: 5 },
  { diagnosis: "STUCK_RUN", events: 3, claim: true, run: "RUNNING", job: "none", minutes: 28 },
  { diagnosis: "ORPHANED_CLAIM", events: 4, claim: true, minutes: 15 },
  { diagnosis: "CHAIN_BROKEN", events: 6, minutes: 15 },
]
const chain = [
  ["started", "plan"],
  ["story.dispatched", "test-writer"],
  ["tests.written", "implement"],
  ["code.committed", "review"],
  ["checks.completed", "judge"],
  ["story.passed", "plan"],
]

const top = scratch()
const [project, root, socket, config] = ["project", "loops", "redis.sock", "config.json"].map(
  (name) => join(top, name),
)
const server = spawn("redis-server", [
  "--port",
  "0",
  "--unixsocket",
  socket,
  "--dir",
  top,
  "--save",
  "",
])
const client = new Redis({ path: socket }).on("error", () => {})
const inngest = await startInngest()
const worker = await startWorker({ inngestUrl: inngest.url, redis: { client }, root })

const addLoop = async (number) => {
  const { events, claim, run, job, minutes } = states[number % states.length]
  const loopId = `loop-${String(number).padStart(4, "0")}`
  git(project, "worktree", "add", "-b", `agent-loop/${loopId}`, join(root, loopId))
  git(join(root, loopId), "commit", "--allow-empty", "-m", `Work of ${loopId}`)
  writeFileSync(join(root, loopId, "draft.txt"), "uncommitted\n")
  const stories = Array.from({ length: 10 }, (_, at) => ({
    id: `S${at}`,
    title: "A story",
    priority: at,
    passes: false,
  }))
  await client.set(
    `agent-loop:prd:${loopId}`,
    JSON.stringify({ title: "A project", project, stories }),
  )
  if (claim) await client.set(`agent-loop:claim:${loopId}:S0`, "event:x", "EX", 1800 - minutes * 60)
  for (const [at, [name, stage]] of chain.slice(0, events).entries()) {
    const time = Date.now() - minutes * 60_000 + at
    const event = inngest.addEvent({ name: `agent/loop.${name}`, data: { loopId, project } }, time)
    const status = at < events - 1 ? "COMPLETED" : run
    const added = status && inngest.addRun(`agent-loop-${stage}`, event, status)
    if (added && job) inngest.jobs.set(added.id, job)
  }
}

const measure = async (count) => {
  const args = [binary, "loop", "diagnose", "all", "--json", "--config", config]
  const options = { env: { ...gitEnv, HOME: top }, maxBuffer: 1 << 28 }
  const began = performance.now()
  const stdout = await new Promise((resolve) =>
    execFile(process.execPath, args, options, (_, text) => resolve(text)),
  )
  const millis = performance.now() - began
  const right = JSON.parse(stdout).data.loops.filter(
    ({ diagnosis, worktree }, number) =>
      diagnosis === states[number % states.length].diagnosis &&
      worktree.commits.length === 1 &&
      worktree.uncommitted === 1,
  )
  if (right.length !== count)
    throw new Error(`${right.length} of ${count} loops were diagnosed rightly.`)
  return Math.round(millis)
}

try {
  const loop = {
    redis_url: socket,
    inngest_url: inngest.url,
    worker_url: worker.url,
    worktree_root: root,
  }
  writeFileSync(config, JSON.stringify({ loop: { ...loop, min_functions: 6 } }))
  mkdirSync(project)
  for (let file = 0; file < 20; file++) writeFileSync(join(project, `file-${file}.txt`), "text\n")
  for (const line of [
    "init",
    "config gc.auto 0",
    "config maintenance.auto false",
    "add .",
    "commit -m Begin",
  ])
    git(project, ...line.split(" "))

  const row = table("Loops", "Median ms", "Slowest ms", "ms a loop")
  let made = 0
  for (const count of [1, 200, 2000]) {
    while (made < count) await addLoop(made++)
    const times = []
    for (let round = 0; round < rounds; round++) times.push(await measure(count))
    row(count, median(times), Math.max(...times), (median(times) / count).toFixed(1))
  }
} finally {
  client.disconnect()
  if (server.kill("SIGKILL")) await once(server, "close")
  await Promise.all([inngest.stop(), worker.stop()])
}
