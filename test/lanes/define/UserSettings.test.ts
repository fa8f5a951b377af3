import { expect, it } from "vitest"
import * as UserSettings from "../../../src/lanes/define/UserSettings.js"

it("names the setting that chooses an unsupported sign-in", () => {
  const { left } = UserSettings.refuse("A_SETTING", "which a run cannot be given")
  expect(left.guidance).toMatch(
    /^Your own CLI signs in by A_SETTING, which a run cannot be given\./,
  )
})
