// Sends Ctrl-Z, fg and kill to the binary, as a shell does.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { Writable } from "node:stream"
import { expect, it, onTestFinished } from "vitest"
import { misbehaving, PATH } from "../support/Misbehaving.js"
import { binary, makeWorld, until } from "../support/World.js"

const isStopped = (pid) => /\) T /.test(Fs.readFileSync(`/proc/${pid}/stat`, "latin1"))

/**
 * Starts the binary in a process group of its own, as a shell does. The kernel discards SIGTSTP in
 * an orphaned group.
 */
const startJob = (world, args) => {
  const line = ["-e", "setpgrp; exec @ARGV", process.execPath, binary, ...args]
  const job = spawn("perl", line, { cwd: world.root, env: { ...world.env, PATH }, stdio: "ignore" })
  onTestFinished(() => void job.kill("SIGKILL"))
  return { job, code: once(job, "close").then(([code]) => code) }
}

/** Waits without a pause, so that the next signal comes at the earliest moment. */
const spinUntil = (condition) => {
  const giveUpAt = Date.now() + 30_000
  while (!condition()) if (Date.now() > giveUpAt) throw new Error(`It never held that ${condition}`)
}

const pressCtrlZ = (job, pids) => {
  job.kill("SIGTSTP")
  spinUntil(() => [job.pid, ...pids].every(isStopped))
}

it("stops and continues every process of the run with us, and cleans up a stopped run when we are killed", async () => {
  const world = makeWorld()
  const child = misbehaving("double-fork")
  const { job } = startJob(world, ["exec", "--grace=100ms", "--", ...child.command])
  await until(child.isReady)
  const pids = [child.pidOf("child"), child.pidOf("left")]

  pressCtrlZ(job, pids)
  for (let round = 0; round < 50; round++) {
    job.kill("SIGCONT")
    spinUntil(() => !pids.some(isStopped))
    pressCtrlZ(job, pids)
  }

  job.kill("SIGKILL")
  await until(() => Fs.readdirSync(world.tmp).length === 0)
  expect(child.survivors()).toEqual([])
})

it("does not count the time for which a run was stopped against its limits", async () => {
  const suspended = async (argsFor) => {
    const world = makeWorld()
    // The last sleep outlasts the second in which we catch up after any stop.
    const waits =
      'select(undef, undef, undef, 0.01) until -e "go"; select(undef, undef, undef, 1.5); print "done"'
    const script = `cd "${world.root}"; echo $$ > draft; mv draft pid; exec perl -e '${waits}'`
    world.scripts({ slow: script })
    const { job, code } = startJob(world, argsFor(script))
    await until(() => world.exists("pid"))
    pressCtrlZ(job, [Number(world.read("pid"))])
    await new Promise((resolve) => setTimeout(resolve, 4000))
    world.write("go", "")
    job.kill("SIGCONT")
    return code
  }
  const codes = await Promise.all([
    suspended(() => ["run", "hi", "--timeout=4s"]),
    suspended((script) => ["exec", "--timeout=4s", "--idle-timeout=4s", "--", "sh", "-c", script]),
  ])
  expect(codes).toEqual([0, 0])
})

it("installs no signal handler in a library caller's process", async () => {
  const handlers = () =>
    process
      .eventNames()
      .flatMap((name) => (/^SIG/.test(String(name)) ? process.listeners(name) : []))
  const before = handlers()
  let during = "no output came"
  const stdout = new Writable({
    write: (_bytes, _encoding, done) => {
      during = handlers()
      done()
    },
  })
  await makeWorld().call("exec", { command: ["/bin/echo"], stdin: "", stdout })
  expect(during).toEqual(before)
})
