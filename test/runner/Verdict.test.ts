import { Either } from "effect"
import { expect, it } from "vitest"
import * as Verdict from "../../src/runner/Verdict.js"

it("lets no refusal of a canary's prompt hide that a tool ran", () => {
  const fault = { reason: "tool_ran" }
  const watched = { ending: { _tag: "Exited" }, runState: { provisionalFault: { fault } } }
  const refused = Either.left({ reason: "refused" })
  expect(Verdict.forAnsweringCanary(watched, refused)).toEqual(Either.left(fault))
})
