// Reads and signals real processes through both readers, and parses what each of them reads.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { Effect, FastCheck as fc } from "effect"
import { expect, it, onTestFinished } from "vitest"
import * as ProcStat from "../../src/core/ProcStat.js"
import * as Processes from "../../src/process/Processes.js"
import { ProcessTable } from "../../src/process/ProcessTable.js"

const signalWith = (reader) => (target, signal) => Processes.signal(reader, target, signal)

const signalWithService = (target, signal) =>
  Effect.flatMap(ProcessTable, (table) => table.signal(target, signal)).pipe(
    Effect.provide(ProcessTable.layer),
    Effect.runSync,
  )

it.for([
  ["/proc", Processes.procReader, signalWith(Processes.procReader)],
  ["ps", Processes.psReader, signalWith(Processes.psReader)],
  ["the sweep's service", Processes.bestReader(), signalWithService],
])(
  "through %s, spares a process that has taken over the pid of an earlier one",
  async ([name, reader, signal], { skip }) => {
    skip(name === "ps" && !Fs.existsSync("/bin/ps"), "there is no ps")
    const child = spawn("/bin/sleep", ["120"])
    onTestFinished(() => void child.kill("SIGKILL"))
    const { pid, start } = reader.stat(child.pid)

    // The signal that ends it shows which of the two was sent.
    signal({ pid, start: start - 1 }, "SIGKILL")
    signal({ pid, start }, "SIGTERM")
    expect(await once(child, "exit")).toEqual([null, "SIGTERM"])
  },
)

it("reads a process whose name holds brackets, and a zombie with live threads as alive", () => {
  const stat = (state, threads) =>
    `7 (a) b (c) ${state} 1 8 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 ${threads} 0 4242 0`
  expect(ProcStat.parse(stat("S", 1))).toEqual({
    pid: 7,
    name: "a) b (c",
    parent: 1,
    group: 8,
    session: 9,
    start: 4242,
    alive: true,
  })
  expect([stat("Z", 1), stat("Z", 2)].map((text) => ProcStat.parse(text).alive)).toEqual([
    false,
    true,
  ])
})

it("takes from ps only the variables, whatever the arguments look like", () => {
  const words = fc.array(fc.constantFrom("A=1", "B=2", "sh", "-c", "12", "Jan"), { minLength: 1 })
  fc.assert(
    fc.property(words, words, (args, variables) => {
      const listing = `  41  1 40  501 Ss   Fri Jan  2 00:00:07 1970     ${args.join(" ")}\n`
      const [row] = Processes.parsePs(listing, `   41 ${[...args, ...variables].join(" ")}\n`)
      expect(row).toMatchObject({
        pid: 41,
        parent: 1,
        group: 40,
        uid: 501,
        start: 86_407,
        alive: true,
      })
      expect(row.environ.split("\0").filter(Boolean)).toEqual(variables)
    }),
    { seed: 3 },
  )
})
