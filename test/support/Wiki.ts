// A world with a DOCS folder and a wiki, and a model that answers inside this process.
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import * as Run from "../../src/runner/Run.js"

export const sync = (world, options = {}) =>
  world.call("wikiSync", { docs: world.path("docs"), out: world.path("wiki"), ...options })

export const withPages = (count, world) => {
  world.pages(count)
  return world
}

/** The summary of each row of the index. */
export const cells = (world) =>
  [...world.read("wiki/Index.md").matchAll(/^\| \[.*\) \| (.*) \|\r?$/gm)].map((match) => match[1])

export const summarised = (world) =>
  cells(world).filter((cell) => cell.startsWith("This page is about"))

/**
 * Stands in for the launch of a lane, which costs three processes. `reply` gets the page's heading,
 * and may give or promise an answer or an error. `asked` lists those headings.
 */
export const scriptModel = (reply = () => undefined) => {
  const model = { reply, asked: [], prompts: [] }
  const spy = vi.spyOn(Run, "answer").mockImplementation((lane, { prompt }) =>
    Effect.gen(function* () {
      const heading = /^# (.*)/m.exec(prompt)?.[1]
      model.asked.push(heading)
      model.prompts.push(prompt)
      const scripted = yield* Effect.promise(async () => model.reply(heading))
      const answer = scripted ?? `This page is about ${heading}.`
      if (typeof answer !== "string") return yield* answer
      return { lane: lane.name, data: { text: answer }, evidence: {} }
    }),
  )
  onTestFinished(() => spy.mockRestore())
  return model
}
