// What an agent is told of a tool's arguments, and of its result.
import * as JSONSchema from "effect/JSONSchema"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"

const meanings: Record.ReadonlyRecord<string, string> = {
  lane: "A lane's name, or several in fallback order. The default is the configured one.",
  timeout: "How long to wait for one answer, or to see that a fix worked, such as 90s or 5m",
  wait: "How long to wait out a spent quota or a busy lane, such as 10m",
  canary: "Launch the program even if it has a stored credential",
  deep: "Get one real answer, which proves a repair and lifts a cooldown",
  prompt: "The whole prompt: the model sees no file and has no tool",
  model: "The model to ask for",
  docs: "The folder of Markdown pages",
  out: "The wiki's folder",
  concurrency: "Summarise fewer pages at once than the lane allows",
  dryRun: "Only say what would be done",
  strict: "Report failed if a summary is missing",
  message: "The commit's message",
  push: "false stops after the commit",
  ledger: "Ledger files to read instead of lanekeeper's own",
  since: "How far back to look. The default is 24h.",
  now: "Judge as of this ISO time",
  id: "A loop's id. The default is all.",
  fix: "Repair what is stalled. This can cancel a stuck run and restart the worker.",
  merge: "Let fix finish a loop that is UNMERGED",
}

/** With no references: not every client follows them. */
const jsonSchemaOf = <A, I>({ ast }: Schema.Schema<A, I>) =>
  JSONSchema.fromAST(ast, {
    definitions: {},
    target: "jsonSchema2020-12",
    topLevelReferenceStrategy: "skip",
  })

export const input = <A, I>(
  options: Schema.Schema<A, I>,
): Record.ReadonlyRecord<string, unknown> => {
  const json = jsonSchemaOf(options)
  const properties = "properties" in json ? json.properties : {}
  return {
    ...json,
    properties: Record.map(properties, (it, name) => ({ ...it, description: meanings[name] })),
  }
}

const text = Schema.NullOr(Schema.String)
const facts = Schema.Struct({}).annotations({ jsonSchema: { type: "object" } })

const Result = Schema.Struct({
  ok: Schema.Boolean,
  status: Schema.Literal("ok", "need_input", "skipped", "timeout", "failed"),
  error: text,
  reason: text,
  lane: text,
  guidance: text,
  command: text,
  data: facts,
  evidence: facts,
})

export const output: Record.ReadonlyRecord<string, unknown> = { ...jsonSchemaOf(Result) }
