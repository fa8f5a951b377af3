import { expect, it } from "vitest"
import * as FirstLook from "../../src/gate/FirstLook.js"

it.each([
  ['{"level":"info","type":"request","msg":"handled"}', false],
  ['{"type":"result","is_error":true,"stop_reason":"refusal"}', true],
  ['[{"type":"result","is_error":true,"stop_reason":"refusal"}]', true],
  ["--yolo cannot be used with root/sudo privileges", true],
  ["sh: 1: ask: not found", true],
])("says of %s that it may name a failure: %s", (text, expected) => {
  expect(FirstLook.mayNameFailure(text, ["ask"])).toBe(expected)
})
