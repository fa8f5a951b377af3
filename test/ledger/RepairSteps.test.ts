import { expect, it } from "vitest"
import * as Reasons from "../../src/core/Reasons.js"
import * as Causes from "../../src/ledger/Causes.js"
import * as KnownLanes from "../../src/ledger/KnownLanes.js"
import * as RepairSteps from "../../src/ledger/RepairSteps.js"

const codex = KnownLanes.get(KnownLanes.fromConfig({}), "codex")

const titleOf = (reason) =>
  RepairSteps.forFailure(codex, { cause: Causes.fromReason(reason), message: "" }).title

// `health` titles a streak by its length, so only the gate shows most temporary causes' titles.
it.each(Object.entries(Reasons.table))("takes the title of %s from the table", (reason, row) => {
  expect(titleOf(reason)).toBe(row.title ?? "It fails for no known cause")
})

it("gives every missing program the title of command_not_found", () => {
  expect(titleOf("codex_not_found")).toBe(Reasons.table.command_not_found.title)
})

it("says that only --model lifts the cooldown of one model", () => {
  const proofOf = (subreason) =>
    RepairSteps.forFailure(codex, { cause: "quota", subreason, message: "" }).steps.split("2. ")[1]
  expect(proofOf("model_quota")).toContain("add --model")
  expect(proofOf("")).not.toContain("--model")
})
