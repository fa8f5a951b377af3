// Runs real helper programs, with and without the watchdog shell.
import * as Fs from "node:fs"
import { Effect, Fiber } from "effect"
import { describe, expect, it } from "vitest"
import * as Subprocess from "../../src/process/Subprocess.js"
import { PATH } from "../support/Misbehaving.js"
import { isRunning, scratch, until } from "../support/World.js"

const shell = (script, options) =>
  Subprocess.run({
    file: "sh",
    args: ["-c", script],
    cwd: "/",
    env: { PATH },
    timeout: "1 minute",
    ...options,
  })

describe.each([false, true])("with killIfOrphaned %s", (killIfOrphaned) => {
  it("passes stdin on, and gives the output and the exit code", async () => {
    const program = shell("cat; echo oops >&2; exit 3", { stdin: "hello", killIfOrphaned })
    const completed = await Effect.runPromise(program)
    expect(completed).toEqual({ code: 3, signal: null, stdout: "hello", stderr: "oops\n" })
  })

  it("fails at the timeout", async () => {
    const program = shell("sleep 120", { timeout: "100 millis", killIfOrphaned })
    const error = await Effect.runPromise(Effect.flip(program))
    expect(error.how).toMatch(/^did not finish in /)
  })

  it("ends what the program started when the caller is interrupted", async () => {
    const cwd = scratch()
    const script = "sleep 120 & echo $! > draft; mv draft pid; wait"
    const fiber = Effect.runFork(shell(script, { cwd, killIfOrphaned }))
    await until(() => Fs.existsSync(`${cwd}/pid`))
    const pid = Number(Fs.readFileSync(`${cwd}/pid`, "utf8"))
    expect(isRunning(pid)).toBe(true)

    await Effect.runPromise(Fiber.interrupt(fiber))
    await until(() => !isRunning(pid))
  })
})

it("gives a silent program no pipes", async () => {
  const completed = await Effect.runPromise(shell("echo unheard", { silent: true }))
  expect(completed).toMatchObject({ code: 0, stdout: "" })
})

it("kills a program that ignores SIGTERM, also when the caller's parent is interrupted", async () => {
  const cwd = scratch()
  const script = "trap '' TERM; echo $$ > draft; mv draft pid; exec sleep 120"
  const child = Effect.fork(shell(script, { cwd, grace: "50 millis" }))
  const parent = Effect.runFork(Effect.flatMap(child, Fiber.join))
  await until(() => Fs.existsSync(`${cwd}/pid`))
  await Effect.runPromise(Fiber.interrupt(parent))
  await until(() => !isRunning(Fs.readFileSync(`${cwd}/pid`, "utf8").trim()))
})
