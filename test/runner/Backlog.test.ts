// Output that comes in any chunks or without end, and parsers that are slow or that throw.
import * as Fs from "node:fs"
import { PassThrough } from "node:stream"
import { expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, FastCheck as fc } from "effect"
import { maxOutputBytes } from "../../src/core/ProcessSpec.js"
import { defineKind, KindEvent, Lanekeeper } from "../../src/index.js"
import { onLines } from "../../src/process/guardian/Protocol.js"
import * as Backlog from "../../src/runner/Backlog.js"
import { PATH } from "../support/Misbehaving.js"
import { isRunning, makeWorld } from "../support/World.js"

/** Runs a shell script as a lane of the caller's own kind. */
const runOwn = (world, script, read, timeout = "1h") => {
  const kinds = { own: defineKind({ program: "sh", args: () => ["-c", script], read }) }
  const config = { lanes: { own: { bin: "/bin/sh", env: { PATH }, canary_timeout: "1h" } } }
  return Effect.flatMap(Lanekeeper, ({ run }) =>
    Effect.merge(run({ lane: "own", prompt: "hi", timeout })),
  ).pipe(
    Effect.provide(Lanekeeper.layerWith({ env: world.env, kinds, config })),
    Effect.runPromiseExit,
  )
}

const smallHeap = { env: { NODE_OPTIONS: "--max-old-space-size=100" } }

it("refuses a lane that runs `yes`, in a small heap", async () => {
  const world = makeWorld()
  world.scripts({ endless: "yes" })
  expect(await world.json(["run", "hi"], smallHeap)).toMatchObject({
    reason: "output_too_large",
    evidence: { cleanup: { status: "verified" } },
  })
})

/** The lines that are read of `text`, when a chunk that passes the limit has arrived behind it. */
const readBeforeLimit = (text) =>
  Effect.gen(function* () {
    const backlog = yield* Backlog.make({})
    expect(yield* backlog.add("stdout", Buffer.from(text))).toBe(true)
    expect(yield* backlog.add("stdout", Buffer.alloc(maxOutputBytes))).toBe(false)
    yield* backlog.end
    const texts = []
    yield* backlog.read((lines) => Effect.sync(() => texts.push(...lines.map((line) => line.text))))
    return texts
  }).pipe(Effect.runPromise)

it("still reads what came before the limit, which may show that a tool ran, but not the line that it cut", async () => {
  expect(await readBeforeLimit("a tool ran\nhalf a li")).toEqual(["a tool ran"])
})

it("does not read all the short lines of a source that is past the limit", async () => {
  const { length } = await readBeforeLimit("y\n".repeat(1_000_000))
  expect(length).toBeLessThan(400_000)
})

it("keeps a long answer of short lines whole, in a small heap", async () => {
  const world = makeWorld()
  world.scripts({ counting: "seq 2000000" })
  const { code, stdout } = await world.cli(["run", "hi"], smallHeap)
  const expected = `${Array.from({ length: 2_000_000 }, (_, index) => index + 1).join("\n")}\n`
  expect([code, stdout === expected]).toEqual([0, true])
})

it("takes an answer of exactly the limit, and refuses one byte more", async () => {
  const printing = (bytes) => runOwn(makeWorld(), `head -c ${bytes} /dev/zero | tr '\\0' x`)
  expect((await printing(maxOutputBytes)).value.data.text.length).toBe(maxOutputBytes)
  expect((await printing(maxOutputBytes + 1)).value.reason).toBe("output_too_large")
})

it("gives no answer from records that it could not finish reading in time", async () => {
  const read = ({ text }) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.2)
    return text === "1"
      ? [KindEvent.Started(), KindEvent.Said({ text }), KindEvent.Finished({})]
      : []
  }
  const { value } = await runOwn(makeWorld(), "seq 1000000", read, "2s")
  expect(value).toMatchObject({ reason: "output_too_large" })
})

it("ends the run at once when a kind's `read` throws, and leaves nothing", async () => {
  const world = makeWorld()
  const bug = new Error("a bug in read")
  const exit = await runOwn(
    world,
    `echo $$ > "${world.path("pid")}"; echo hello; exec sleep 3600`,
    () => {
      throw bug
    },
  )
  expect(Exit.isFailure(exit) && Cause.squash(exit.cause).message).toBe(bug.message)
  expect([isRunning(Number(world.read("pid"))), Fs.readdirSync(world.tmp)]).toEqual([false, []])
  expect(world.ledger()).toMatchObject([{ reason: "internal_error" }])
})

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
    const splitter = Backlog.makeLineSplitter()
    const received = [...chunksOf([...lines, last].join(ending), sizes)].flatMap((chunk) => [
      ...splitter.push("stdout", chunk),
      ...splitter.push("stderr", Buffer.from("川").subarray(0, 2)),
    ])
    const texts = [...received, ...splitter.flush()]
      .filter(({ source }) => source === "stdout")
      .map(({ text }) => text)
    expect(texts).toEqual(last === "" ? lines : [...lines, last])
  },
  { fastCheck: { seed: 9 } },
)

it("gives the guardian's messages whole, and never the half that a killed writer leaves", () =>
  fc.assert(
    fc.asyncProperty(fc.array(line), line, sizes, async (lines, torn, sizes) => {
      const [pipe, received] = [new PassThrough(), []]
      onLines(pipe, (text) => received.push(text))
      for (const chunk of chunksOf([...lines, torn].join("\n"), sizes)) pipe.write(chunk)
      await new Promise((resolve) => pipe.on("end", resolve).end())
      expect(received).toEqual(lines)
    }),
    { seed: 9 },
  ))
