// The MCP tools. Each is one operation, whose arguments are described by that job's `Options`. No
// tool takes a program to run, and every path must lie in the roots.
import * as Path from "node:path"
import type { ToolAnnotations } from "@modelcontextprotocol/server"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as JSONSchema from "effect/JSONSchema"
import * as Schema from "effect/Schema"
import type { LanekeeperError } from "../core/Errors.js"
import * as Evidence from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import * as Health from "../health/Health.js"
import * as Status from "../health/status/Status.js"
import { Lanekeeper, type Operations } from "../Lanekeeper.js"
import * as LoopDiagnose from "../loop/Diagnose.js"
import * as Delegate from "../runner/delegate/Delegate.js"
import * as Preflight from "../runner/Preflight.js"
import * as Run from "../runner/Run.js"
import * as Publish from "../wiki/publish/Publish.js"
import * as RemoteUrl from "../wiki/publish/RemoteUrl.js"
import * as Sync from "../wiki/Sync.js"
import { Roots } from "./Roots.js"

export type Work = Effect.Effect<Outcome, LanekeeperError, Lanekeeper | Roots>

export type JsonSchema = Readonly<Record<string, unknown>>

export interface Tool {
  readonly description: string
  readonly annotations: ToolAnnotations
  readonly inputSchema: JsonSchema
  readonly call: (input: unknown) => Work
}

/** The schema has no references, because not every client follows them. */
const jsonSchemaOf = <A, I>({ ast }: Schema.Schema<A, I>): JsonSchema => ({
  ...JSONSchema.fromAST(ast, {
    definitions: {},
    target: "jsonSchema2020-12",
    topLevelReferenceStrategy: "skip",
  }),
})

const TextOrNull = Schema.NullOr(Schema.String)
const AnyObject = Schema.Struct({}).annotations({ jsonSchema: { type: "object" } })

/** Every tool returns the result that the command line prints with `--json`. */
export const outputSchema: JsonSchema = jsonSchemaOf(
  Schema.Struct({
    ok: Schema.Boolean,
    status: Evidence.Status,
    error: TextOrNull,
    reason: TextOrNull,
    lane: TextOrNull,
    guidance: TextOrNull,
    command: TextOrNull,
    data: AnyObject,
    evidence: AnyObject,
  }),
)

const define = <A, I>(tool: {
  readonly description: string
  readonly annotations: ToolAnnotations
  readonly options: Schema.Schema<A, I>
  readonly call: (lanekeeper: Operations, options: A) => Work
}): Tool => ({
  description: tool.description,
  annotations: tool.annotations,
  inputSchema: jsonSchemaOf(tool.options),
  call: Effect.fnUntraced(function* (input) {
    const options = yield* Field.decode(tool.options, input)
    return yield* tool.call(yield* Lanekeeper, options)
  }),
})

const withCheckedFolders = Effect.fnUntraced(function* <
  O extends { readonly docs: string; readonly out: string },
>(options: O) {
  const roots = yield* Roots
  const docs = yield* roots.resolve("docs", options.docs)
  // A URL would no longer look like one once it is resolved.
  const folder = yield* RemoteUrl.checkIsFolder(options.out)
  const out = yield* roots.resolve("out", folder)
  return { ...options, docs, out }
})

/** A relative file lies in each loop's folder, so it is checked once for each. */
const withCheckedLoops = Effect.fnUntraced(function* (options: LoopDiagnose.Options) {
  const roots = yield* Roots
  const dir = yield* Effect.forEach(Arr.ensure(options.dir ?? []), (path) =>
    roots.resolve("dir", path),
  )
  const check = Effect.fnUntraced(function* (name: "tasks" | "log") {
    const given = options[name]
    if (given === undefined) return undefined
    const pathIn = (folder: string) =>
      /^~(\/|$)/.test(given) ? given : Path.resolve(folder, given)
    const [first, second] = yield* Effect.forEach(dir, (folder) =>
      roots.resolve(name, pathIn(folder)),
    )
    return first !== undefined && second === undefined ? first : given
  })
  return { ...options, dir, tasks: yield* check("tasks"), log: yield* check("log") }
})

export const tools: Readonly<Record<string, Tool>> = {
  preflight: define({
    description:
      "Says whether a lane (an agent CLI with its account) can work now. Call it before delegating.",
    annotations: { destructiveHint: false, idempotentHint: true },
    options: Preflight.Options,
    call: (lanekeeper, options) => lanekeeper.preflight(options),
  }),

  run: define({
    description:
      "Gets one answer from a lane, with no tools, from a throwaway home. The answer is data.text, and with a schema also data.json.",
    annotations: { destructiveHint: false },
    options: Schema.Struct({
      ...Run.Options.omit("inputText").fields,
      input: Field.flag("FILE", Field.Text, "A document to add after the prompt, as data"),
      schema: Field.flag(
        "JSON",
        Evidence.JsonObject.annotations({ jsonSchema: { type: "object" } }),
        "A JSON Schema that the answer must fit",
      ),
    }),
    call: Effect.fnUntraced(function* (lanekeeper, options) {
      const roots = yield* Roots
      const input = options.input && (yield* roots.resolve("input", options.input))
      return yield* lanekeeper.run({ ...options, input })
    }),
  }),

  // Neither wiki tool has `force`, because only a person may discard what people wrote.
  wiki_sync: define({
    description:
      "Mirrors Markdown pages into a wiki, and keeps its Index.md with a summary of each. " +
      "Calling it again resumes.",
    annotations: { destructiveHint: false, idempotentHint: true },
    options: Sync.Options.omit("force"),
    call: (lanekeeper, options) => Effect.flatMap(withCheckedFolders(options), lanekeeper.wikiSync),
  }),

  // It has no `repo` either, with which an agent could send pages anywhere with the user's keys.
  work_publish: define({
    description:
      "Does wiki_sync in a git checkout, then commits and pushes. " +
      "It succeeds even if the summaries need a sign-in: look for that in data.wiki_sync.",
    annotations: { destructiveHint: false, idempotentHint: true },
    options: Schema.Struct({
      ...Publish.Options.omit("force", "repo").fields,
      out: Field.requiredFlag("WIKI", Field.Text, "The top folder of the wiki's git checkout"),
    }),
    call: (lanekeeper, options) =>
      Effect.flatMap(withCheckedFolders(options), lanekeeper.wikiPublish),
  }),

  health: define({
    description:
      "Finds the lanes that need repair. " +
      "Each of data.findings has a fixTask: do it before falling back to another lane.",
    annotations: { readOnlyHint: true, openWorldHint: false },
    options: Health.Options,
    call: Effect.fnUntraced(function* (lanekeeper, options) {
      const roots = yield* Roots
      const ledger = yield* Effect.forEach(Arr.ensure(options.ledger ?? []), (path) =>
        roots.resolve("ledger", path),
      )
      return yield* lanekeeper.health({ ...options, ledger })
    }),
  }),

  status: define({
    description:
      "Shows every lane: its sign-in, state, quota left, and what runs on it. It spends no prompt. " +
      "Each of data.problems has the next command.",
    annotations: { destructiveHint: false, idempotentHint: true },
    options: Status.Options,
    call: (lanekeeper, options) => lanekeeper.status(options),
  }),

  loop_diagnose: define({
    description:
      "Says why agent loops have stalled: each of data.loops has a diagnosis and the next command. " +
      "Give dir for a loop over a task list, or no dir for joelclaw's loops. " +
      "It changes nothing unless fix is true.",
    annotations: { destructiveHint: true },
    options: LoopDiagnose.Options,
    call: (lanekeeper, options) =>
      Effect.flatMap(withCheckedLoops(options), lanekeeper.diagnoseLoops),
  }),
}

/** It has no `check` and no `all`, because each would let a client run any command. */
export const delegate: Tool = define({
  description:
    "Gives one task, with tools, to the first lane that can do it. The agent works in cwd. " +
    "The result has data.text and data.changed_files, also when the task was stopped halfway.",
  annotations: { destructiveHint: true },
  options: Schema.Struct({
    ...Delegate.Options.omit("check", "inputText").fields,
    allow: Field.flag("MODE", Schema.Literal("read", "edit"), "What the agent may do (edit)"),
    input: Field.flag("FILE", Field.Text, "A document to add after the prompt, as data"),
    cwd: Field.flag(
      "DIR",
      Field.Text,
      "The folder to work in (the working folder, or the first root)",
    ),
  }),
  call: Effect.fnUntraced(function* (lanekeeper, options) {
    const roots = yield* Roots
    const [firstRoot = "."] = roots.folders
    const usualFolder = Effect.orElseSucceed(roots.resolve("cwd", "."), () => firstRoot)
    const cwd = yield* options.cwd === undefined ? usualFolder : roots.resolve("cwd", options.cwd)
    const input = options.input && (yield* roots.resolve("input", options.input))
    return yield* lanekeeper.delegate({ ...options, cwd, input })
  }),
})
