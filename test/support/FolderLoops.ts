// A folder in which a real shell loop runs a scripted agent. Time passes by moving lanekeeper's
// clock.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { onTestFinished } from "vitest"
import { git, gitEnv } from "../../fixtures/inngest/stages.js"
import { makeWorld, rowsOf, until } from "./World.js"

export const prd = (...passes) =>
  JSON.stringify({
    project: "Shop",
    branchName: "ralph/cart",
    userStories: passes.map((passes, at) => ({ id: `US-${at + 1}`, priority: at + 1, passes })),
  })

const loopScript = `round=0
while :; do
  round=$((round + 1))
  printf '=====\\n  Iteration %s\\n=====\\n' $round
  claude --print 'the secret prompt' 2>&1
  echo "Iteration $round complete. Continuing..."
done`

/** The settings for joelclaw are unusable, because a loop in a folder must need none of them. */
const unusable = { REDIS_URL: "nonsense", INNGEST_URL: "nonsense" }

export const makeFolder = ({ withGit = true } = {}) => {
  const env = withGit ? { ...gitEnv, ...unusable } : unusable
  const world = makeWorld({}, { signedIn: false, env })
  const dir = world.path("it's my app")
  const write = (name, text) => world.write(`it's my app/${name}`, text)
  write("scripts/ralph/prd.json", prd(true, false))
  write("scripts/ralph/ralph.sh", loopScript)
  if (withGit)
    for (const line of ["init -b main", "add .", "commit -m Begin"]) git(dir, ...line.split(" "))

  const start = async (file, args, output = "ignore") => {
    const env = { PATH: `${world.path("agents")}:/usr/bin:/bin`, ROOT: world.root }
    const child = spawn(file, args, {
      cwd: dir,
      env,
      detached: true,
      stdio: ["pipe", output, output],
    })
    const stop = async () => {
      if (child.exitCode !== null || child.signalCode !== null) return
      process.kill(-child.pid, "SIGKILL")
      await once(child, "exit")
    }
    onTestFinished(stop)
    await once(child, "spawn")
    return { pid: child.pid, stop }
  }

  const agentPids = () => rowsOf(world.path("agent-pids"))
  const look = (operation) => async (minutes, options) => {
    const result = await world.call(operation, { dir, ...options }, { ahead: minutes * 60_000 })
    return result.data.loops?.[0] ?? result
  }

  return {
    world,
    dir,
    write,
    start,
    git: (...args) => git(dir, ...args),
    /** Each takes the minutes that have passed, and gives the loop's report. */
    diagnose: look("diagnoseLoops"),
    pass: look("checkLoops"),
    receipts: () => rowsOf(world.path("state/loop/receipts.jsonl")),
    agent: () => agentPids().at(-1),

    /** Starts the loop. Each agent runs `work`, and then stays until `nextAgent` ends it. */
    startLoop: async (work = ":") => {
      const agent = `#!/bin/sh\n${work}\necho $$ >> "$ROOT/agent-pids"\nread -r _\n`
      Fs.chmodSync(world.write("agents/claude", agent), 0o755)
      const log = Fs.openSync(write("loop.log", ""), "a")
      const loop = await start("sh", ["scripts/ralph/ralph.sh"], log)
      Fs.closeSync(log)
      await until(() => agentPids().length > 0)
      return loop
    },
    nextAgent: async () => {
      const before = agentPids()
      // A shell reports no death by this signal in its log.
      process.kill(before.at(-1), "SIGPIPE")
      await until(() => agentPids().length > before.length)
    },

    /** Writes a file as if that were done so many minutes from now. */
    writeLater: (minutes, name, text) => {
      const time = new Date(Date.now() + minutes * 60_000)
      Fs.utimesSync(write(name, text), time, time)
    },
  }
}
