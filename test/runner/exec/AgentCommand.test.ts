import { expect, it } from "vitest"
import * as AgentCommand from "../../../src/runner/exec/AgentCommand.js"

const describe = (command, name = "exec") => AgentCommand.describe(command, { name, settings: {} })
const modelOf = (command) => describe(command).model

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
  expect(modelOf(line.split(" "))).toBe(model)
})

it("reads a shell's inline script, and no prompt", () => {
  const script = "cd app && agy --model 'Gemini 3 (Low)' -p 'use -m x'"
  expect(modelOf(["bash", "-lc", script])).toBe("Gemini 3 (Low)")
  expect(modelOf(["claude", "-p", "use --model opus"])).toBeUndefined()
})

it.each([
  [["codex", "exec", "hi"], true],
  [["timeout", "5m", "npx", "codex", "e", "hi"], true],
  [["sh", "-c", "codex exec 'a; b' 2>&1"], true],
  [["sh", "-c", "codex exec hi | tail"], false],
  [["sh", "-c", "codex exec hi; true"], false],
  [["codex", "exec", "--help"], false],
  [["codex", "login", "status"], false],
  [["claude", "-p", "hi"], false],
  [["echo", "codex", "exec"], false],
])("takes the exit code of %j as that of a prompt to codex: %s", (command, prompts) => {
  expect(describe(command, "codex").prompts).toBe(prompts)
})
