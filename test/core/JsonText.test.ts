import { FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import { repeatedKey } from "../../src/core/JsonText.js"

const tricky = fc.string({ unit: fc.constantFrom(...'a"\\{}:, \n'), maxLength: 4 })
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    tricky,
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(tricky, tie("value")),
  ),
}))

it("finds a repeated key on its line, and none in what JSON.stringify writes", () => {
  fc.assert(
    fc.property(tricky, value, value, (name, first, second) => {
      const [key, one, other] = [name, first, second].map((part) => JSON.stringify(part, null, 1))
      expect(repeatedKey(`[{${key}: ${one}}, {${key}: {${key}: ${other}}}]`)).toBeUndefined()
      const before = `{${key}: ${one},\n`
      expect(repeatedKey(`${before}${key} : ${other}}`)).toContain(
        `${key} stands again on line ${before.split("\n").length},`,
      )
    }),
    { seed: 1, numRuns: 200 },
  )
})

it("reads past a string of millions of escapes", () => {
  expect(repeatedKey(`{"a": "${"\\n".repeat(10_000_000)}", "a": 1}`)).toMatch(/^"a" stands again/)
})
