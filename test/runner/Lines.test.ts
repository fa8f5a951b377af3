import { PassThrough } from "node:stream"
import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import { onLines } from "../../src/process/guardian/Framing.js"
import * as Lines from "../../src/runner/Lines.js"

const line = fc.string({ unit: fc.constantFrom("a", " ", "{", "é", "川", "🌊") })
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 })

function* chunksOf(text, sizes) {
  const bytes = Buffer.from(text)
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + sizes[turn % sizes.length]
    yield bytes.subarray(at, end)
    at = end
  }
}

it.prop(
  "gives a child's lines whole, wherever the chunks end and whatever another source says meanwhile",
  [fc.array(line), line, fc.constantFrom("\n", "\r\n"), sizes],
  ([lines, last, ending, sizes]) => {
    const splitter = Lines.make()
    const heard = [...chunksOf([...lines, last].join(ending), sizes)].flatMap((chunk) => [
      ...splitter.push("stdout", chunk),
      ...splitter.push("stderr", Buffer.from("川").subarray(0, 2)),
    ])
    const texts = [...heard, ...splitter.flush()]
      .filter(({ source }) => source === "stdout")
      .map(({ text }) => text)
    expect(texts).toEqual(last === "" ? lines : [...lines, last])
  },
  { fastCheck: { seed: 9 } },
)

it("gives the lifeline's lines whole, and never the half that a killed writer leaves", () =>
  fc.assert(
    fc.asyncProperty(fc.array(line), line, sizes, async (lines, torn, sizes) => {
      const [pipe, heard] = [new PassThrough(), []]
      onLines(pipe, (text) => heard.push(text))
      for (const chunk of chunksOf([...lines, torn].join("\n"), sizes)) pipe.write(chunk)
      await new Promise((resolve) => pipe.on("end", resolve).end())
      expect(heard).toEqual(lines)
    }),
    { seed: 9 },
  ))
