// Runs the gate's decision on a transcript and a ledger in a temporary folder.
import { makeTurn, toLines } from "../../fixtures/claude-code/transcript.js"
import { decide } from "../../src/gate/Decision.js"
import * as HookInputs from "../../src/gate/HookInputs.js"
import { makeWorld } from "./World.js"

const began = Date.parse("2026-10-10T12:00:00Z")

/** Judges a turn that has the rows of `work`. The turn before it has the rows of `before`. */
export const gate = (
  work,
  { answer = "Done.", prompt = "Go.", before, ledger = [], ids, continued, lanes, edit } = {},
) => {
  const world = makeWorld()
  if (lanes) world.configure({ lanes })
  const [earlier, turn] = [began - 60_000, began].map((at) =>
    makeTurn({ cwd: world.root, began: at, ids }),
  )
  const rows = [earlier.prompt("Start."), ...(before?.(earlier) ?? []), earlier.says("Started.")]
  const text = toLines([...rows, turn.prompt(prompt), ...work(turn, world), turn.says(answer)])
  const stored = ledger.map(([seconds, { folder = "", ...fields }]) => {
    const t = new Date(began + seconds * 1000).toISOString()
    return { v: 1, t, provider: "codex", op: "run", cwd: world.path(folder), ...fields }
  })
  world.write("state/ledger.jsonl", toLines(stored))
  // Versions without prompt ids give the hook no answer either.
  const hook = turn.hook(
    world.write("turn.jsonl", edit?.(text) ?? text),
    ids === false ? undefined : answer,
    continued,
  )
  return decide(
    HookInputs.gather(hook, { env: world.env, cwd: "/", home: world.env.HOME }, undefined),
  )
}
