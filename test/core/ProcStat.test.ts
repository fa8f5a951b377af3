import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as ProcStat from "../../src/core/ProcStat.js"

const name = fc.string({ unit: fc.constantFrom(")", "(", " ", "Z", "1", "\n"), maxLength: 15 })

it.prop(
  "reads a process's fields behind any name that it gives itself",
  [
    name,
    fc.record({
      pid: fc.nat(),
      parent: fc.nat(),
      group: fc.nat(),
      session: fc.nat(),
      start: fc.nat(),
    }),
    fc.boolean(),
  ],
  ([name, fields, zombie]) => {
    const { pid, parent, group, session, start } = fields
    const stat = `${pid} (${name}) ${zombie ? "Z" : "S"} ${parent} ${group} ${session} ${"0 ".repeat(13)}1 0 ${start} 7 7\n`
    expect(ProcStat.parse(stat)).toEqual({ ...fields, name, alive: !zombie })
  },
  { fastCheck: { seed: 9 } },
)
