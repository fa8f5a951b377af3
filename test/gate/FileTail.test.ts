import * as Fs from "node:fs"
import { join } from "node:path"
import { FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import * as FileTail from "../../src/gate/FileTail.js"
import { scratch } from "../support/World.js"

it("reads a file's lines last to first, with their offsets, in blocks of any size", () => {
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
        const read = Array.from(FileTail.linesFromEnd(fd, maxBytes, block), ({ bytes, offset }) => {
          expect(FileTail.readRange(fd, { offset, length: bytes.length })).toEqual(bytes)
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

it("reads any file's lines backwards, in blocks of any size", () => {
  const path = join(scratch(), "lines")
  const text = fc.string({ unit: fc.constantFrom("a", "語", "\r", "\n"), maxLength: 40 })
  const property = fc.property(text, fc.integer({ min: 1, max: 20 }), (content, blockBytes) => {
    Fs.writeFileSync(path, content)
    const fd = Fs.openSync(path)
    const lines = Array.from(FileTail.linesFromEnd(fd, 12, blockBytes), ({ bytes }) =>
      bytes.toString(),
    )
    Fs.closeSync(fd)
    expect(lines.reverse()).toEqual(
      content.split("\n").filter((line) => line && Buffer.byteLength(line) <= 12),
    )
  })
  fc.assert(property, { seed: 6, numRuns: 200 })
})
