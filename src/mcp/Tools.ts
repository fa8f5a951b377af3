// Each tool is one operation. None takes a program to run, and every path goes through the roots.
import type { ToolAnnotations } from "@modelcontextprotocol/server"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { LanekeeperError } from "../core/Errors.js"
import { decode } from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import * as Health from "../health/Health.js"
import { Lanekeeper, type Operations } from "../Lanekeeper.js"
import * as LoopDiagnose from "../loop/Diagnose.js"
import * as Preflight from "../runner/Preflight.js"
import * as Run from "../runner/Run.js"
import * as Publish from "../wiki/publish/Publish.js"
import * as Sync from "../wiki/Sync.js"
import * as Arguments from "./Arguments.js"
import { Roots } from "./Roots.js"

export type Work = Effect.Effect<Outcome, LanekeeperError, Lanekeeper | Roots>

const tool = <A, I>(
  schema: Schema.Schema<A, I>,
  description: string,
  annotations: ToolAnnotations,
  operation: (lanekeeper: Operations, options: A) => Work,
) => ({
  description,
  annotations,
  input: Arguments.input(schema),
  call: (input: unknown): Work =>
    Effect.flatMap(Effect.zip(Lanekeeper, decode(schema, input)), (given) => operation(...given)),
})

const admit = (argument: string, path: string) =>
  Effect.flatMap(Roots, (roots) => roots.admit(argument, path))

const inRoots = <O extends { readonly docs: string; readonly out: string }>(options: O) =>
  Effect.zipWith(admit("docs", options.docs), admit("out", options.out), (docs, out) => ({
    ...options,
    docs,
    out,
  }))

const harmless: ToolAnnotations = { destructiveHint: false }

// No wiki tool has `force`: only a person may discard what people wrote.
export const tools = {
  preflight: tool(
    Preflight.Options,
    "Says whether a lane (an agent CLI with its account) can work now. Call it before delegating.",
    { ...harmless, idempotentHint: true },
    (lanekeeper, options) => lanekeeper.preflight(options),
  ),
  run: tool(
    Run.Options,
    "Gets one answer from a lane, with no tools, from a throwaway home. The answer is data.text.",
    harmless,
    (lanekeeper, options) => lanekeeper.run(options),
  ),
  wiki_sync: tool(
    Sync.Options.omit("force"),
    "Mirrors Markdown pages into a wiki, and keeps its Index.md with a summary of each. Calling it again resumes.",
    { ...harmless, idempotentHint: true },
    (lanekeeper, options) => Effect.flatMap(inRoots(options), lanekeeper.wikiSync),
  ),
  work_publish: tool(
    Publish.Options.omit("force"),
    "Does wiki_sync in a git checkout, then commits and pushes. It succeeds even if the summaries need a sign-in: " +
      "look for that in data.wiki_sync.",
    { ...harmless, idempotentHint: true },
    (lanekeeper, options) => Effect.flatMap(inRoots(options), lanekeeper.wikiPublish),
  ),
  health: tool(
    Health.Options,
    "Finds the lanes that need repair. Each of data.findings has a fixTask: do it before falling back to another lane.",
    { readOnlyHint: true, openWorldHint: false },
    (lanekeeper, options) =>
      Effect.forEach(Arr.ensure(options.ledger ?? []), (path) => admit("ledger", path)).pipe(
        Effect.flatMap((ledger) => lanekeeper.health({ ...options, ledger })),
      ),
  ),
  loop_diagnose: tool(
    LoopDiagnose.Options,
    "Says why agent loops have stalled: each of data.loops has a diagnosis and a fix_action. " +
      "It changes nothing unless fix is true.",
    { destructiveHint: true },
    (lanekeeper, options) => lanekeeper.diagnoseLoops(options),
  ),
}
