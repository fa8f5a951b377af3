import { expect, it } from "vitest"
import * as CommandModel from "../../../src/runner/exec/CommandModel.js"

it.each([
  ["gemini -m pro -p hi", "pro"],
  ["/opt/claude --model opus", "opus"],
  ["claude -c --model=opus", "opus"],
  ["codex exec -c model=o3 hi", "o3"],
  ['codex --config=model="o3" exec hi', "o3"],
  ["codex -m gpt-5 -c model=o3", "gpt-5"],
  ["gemini -m flash -m pro", "pro"],
  ["docker run -m 2g agents -- codex -m o3", "o3"],
  ["./ask --model claude hi", "claude"],
  ["codex exec hi", undefined],
  ["codex -c model_provider=oss", undefined],
  ["codex exec -- -m o3", undefined],
  ["gemini -m -p hi", undefined],
  ["gemini --model=", undefined],
  ["python3 -m delegate", undefined],
])("finds in %s the model %s", (line, model) => {
  expect(CommandModel.find(line.split(" "))).toBe(model)
})

it("reads a shell's inline script, and no prompt", () => {
  const script = "cd app && agy --model 'Gemini 3 (Low)' -p 'use -m x'"
  expect(CommandModel.find(["bash", "-lc", script])).toBe("Gemini 3 (Low)")
  expect(CommandModel.find(["claude", "-p", "use --model opus"])).toBeUndefined()
})
