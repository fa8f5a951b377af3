// Signals to real processes, through the real process tables.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { ProcessTable } from "../../src/process/ProcessTable.js"
import * as Tables from "../../src/process/Tables.js"

it.for([
  ["/proc", Tables.proc, (...args) => Tables.signal(Tables.proc, ...args)],
  ["ps", Tables.ps, (...args) => Tables.signal(Tables.ps, ...args)],
  [
    "the sweep's service",
    Tables.best(),
    (...args) =>
      Effect.runSync(
        Effect.provide(
          Effect.flatMap(ProcessTable, (table) => table.signal(...args)),
          ProcessTable.layer,
        ),
      ),
  ],
])(
  "through %s, spares a process that has taken over the pid of an earlier one",
  async ([name, table, signal], { skip }) => {
    skip(name === "ps" && !Fs.existsSync("/bin/ps"), "there is no ps")
    const child = spawn("/bin/sleep", ["120"])
    onTestFinished(() => void child.kill("SIGKILL"))
    const { pid, start } = table.stat(child.pid)

    // The signal that ends it shows which of the two was sent.
    signal({ pid, start: start - 1 }, "SIGKILL")
    signal({ pid, start }, "SIGTERM")
    expect(await once(child, "exit")).toEqual([null, "SIGTERM"])
  },
)
