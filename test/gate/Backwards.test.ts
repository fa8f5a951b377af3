import * as Fs from "node:fs"
import { join } from "node:path"
import { FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import * as Backwards from "../../src/gate/Backwards.js"
import { scratch } from "../support/World.js"

it("reads a file's lines last to first, with their places, in blocks of any size", () => {
  const file = join(scratch(), "rows")
  const text = fc.string({ unit: fc.constantFrom("a", "川", "\n"), maxLength: 40 })
  fc.assert(
    fc.property(
      text,
      fc.integer({ min: 1, max: 12 }),
      fc.integer({ min: 1, max: 20 }),
      (text, block, maxBytes) => {
        Fs.writeFileSync(file, text)
        const fd = Fs.openSync(file)
        const read = Array.from(Backwards.lines(fd, maxBytes, block), ({ bytes, offset }) => {
          expect(Backwards.readAt(fd, { offset, length: bytes.length })).toEqual(bytes)
          return bytes.toString()
        })
        Fs.closeSync(fd)
        expect(read.reverse()).toEqual(
          text.split("\n").filter((line) => line && Buffer.byteLength(line) <= maxBytes),
        )
      },
    ),
    { seed: 9, numRuns: 300 },
  )
})
