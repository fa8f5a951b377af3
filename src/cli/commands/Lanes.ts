// The commands that work on a lane: `preflight`, `run`, `batch`, `delegate`, `probe` and `pin`.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Prompts from "../../batch/Prompts.js"
import * as Columns from "../../core/Columns.js"
import { usage } from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import { plural } from "../../core/Plural.js"
import * as Delegate from "../../runner/delegate/Delegate.js"
import * as Pin from "../../runner/Pin.js"
import * as Preflight from "../../runner/Preflight.js"
import * as Probe from "../../runner/probe/Probe.js"
import * as Run from "../../runner/Run.js"
import * as Define from "../Define.js"
import * as Output from "../Output.js"
import * as ProgressBar from "../ProgressBar.js"
import * as Stdin from "../Stdin.js"

const preflight = Define.operation({
  name: "preflight",
  summary: "Say whether a lane can work now",
  example: "lanekeeper preflight --lane codex --deep",
  options: Preflight.Options,
  call: (lanekeeper, options) => lanekeeper.preflight(options),
  describe: ({ lane, evidence }) => {
    if (evidence.preflight_method === "none") return `${lane}: ok. It needs no sign-in.`
    if (evidence.deep) return `${lane}: ok. It gave a real answer.`
    const how =
      evidence.preflight_method === "canary" ? "It signed in" : "Its token file holds a credential"
    return `${lane}: ok. ${how}. To prove it with one real answer, add --deep.`
  },
})

/** Reads from stdin the prompt or the document, whichever is asked for, and otherwise nothing. */
const readTexts = Effect.fnUntraced(function* ({
  prompt,
  input,
}: {
  readonly prompt?: string | undefined
  readonly input?: string | undefined
}) {
  if (Stdin.isStdinArgument(prompt)) {
    if (input === "-")
      return yield* usage("With --input -, stdin is the document, so give PROMPT as an argument.")
    return { prompt: yield* Stdin.readText("PROMPT") }
  }
  if (input === "-" || input === "/dev/stdin")
    return { prompt, input: undefined, inputText: yield* Stdin.readText("--input") }
  yield* Stdin.warnIfUnread
  return { prompt }
})

/** A script gets the answer exactly, but a terminal must not obey it. */
const describeAnswer = ({ data }: Run.Answered | Delegate.Delegated): string =>
  process.stdout.isTTY ? Output.printable(data.text) : data.text

const run = Define.operation({
  name: "run",
  summary: "Get one answer, with no tools, from a throwaway home",
  example: 'lanekeeper run "Name three rivers." --lane codex --timeout 1m',
  options: Schema.Struct({
    ...Run.Options.fields,
    prompt: Field.optionalArgument("PROMPT", Schema.String, "The prompt; without it, stdin"),
  }),
  call: Effect.fnUntraced(function* (lanekeeper, options) {
    return yield* lanekeeper.run({ ...options, ...(yield* readTexts(options)) })
  }, Effect.scoped),
  stdout: "answer",
  describe: (answered: Run.Answered) =>
    "json" in answered.data ? JSON.stringify(answered.data.json) : describeAnswer(answered),
})

const delegate = Define.operation({
  name: "delegate",
  summary: "Give one task, with tools, to the first lane that can do it",
  example:
    "lanekeeper delegate 'Fix the failing test' --lane codex --lane claude --check 'npm test'",
  options: Schema.Struct({
    ...Delegate.Options.fields,
    prompt: Field.optionalArgument("PROMPT", Schema.String, "The task; without it, stdin"),
  }),
  call: Effect.fnUntraced(function* (lanekeeper, options) {
    const done = yield* lanekeeper.delegate({ ...options, ...(yield* readTexts(options)) })
    const { tool_calls, changed_files } = done.data
    const counts = [plural(tool_calls, "tool call"), plural(changed_files.length, "changed file")]
    yield* Effect.logInfo(`${done.lane}: done, with ${counts.join(" and ")}`)
    return done
  }, Effect.scoped),
  stdout: "answer",
  describe: describeAnswer,
})

const describeCounts = ({
  done,
  failed,
  left,
  skipped,
  usage,
}: Prompts.Batched["data"]): string => {
  const earlier = skipped > 0 ? ` (${skipped} of them earlier)` : ""
  const tokens =
    usage === null ? "" : ` Tokens: ${usage.input_tokens} in, ${usage.output_tokens} out.`
  const cost = usage?.cost_usd === undefined ? "" : ` Cost: $${usage.cost_usd.toFixed(4)}.`
  return `Rows: ${done} done${earlier}, ${failed} failed, ${left} left.${tokens}${cost}`
}

const batch = Define.operation({
  name: "batch",
  summary: "Answer each row of a file of JSON lines, and resume where it stopped",
  example: "lanekeeper batch tickets.jsonl --out labels.jsonl --schema label.json",
  options: Prompts.Options,
  call: (lanekeeper, options, { json }) =>
    Effect.tapError(ProgressBar.show(lanekeeper.batch(options)), ({ data }) => {
      const { done, failed = 0, left = 0, skipped = 0, usage = null } = data
      return json || done === undefined
        ? Effect.void
        : Output.line(describeCounts({ done, failed, left, skipped, usage }))
    }),
  describe: ({ data, concern }) =>
    Output.printable([describeCounts(data), concern?.guidance].filter(Boolean).join("\n")),
})

const probe = Define.operation({
  name: "probe",
  summary: "Try to break a lane's isolation and cleanup, in 4 prompts (agy: 6)",
  example: "lanekeeper probe --lane codex",
  options: Probe.Options,
  call: (lanekeeper, options) => lanekeeper.probe(options),
  describe: ({ data: { checks }, concern }) => {
    const rows = checks.map(({ lane, name, status, detail }) => [
      lane,
      name,
      status === "pass" ? "pass" : "FAIL",
      detail,
    ])
    const table = Columns.align([["Lane", "Check", "Result", "Detail"], ...rows])
    const conclusion = concern?.guidance ?? `All ${checks.length} checks passed.`
    return Output.printable(`${table.join("\n")}\n\n${conclusion}`)
  },
})

const describePin = ({ lane, data, evidence }: Pin.Pinned): string => {
  if (!data.pinned) return `${lane}: not pinned. Any supported version runs.`
  const lines = [
    `${lane}: pinned to ${data.version}.`,
    `The SHA-256 of ${evidence.hashed_file} is ${data.sha256}.`,
    "If that file changes, the lane is refused. After an upgrade, pin again.",
    evidence.is_script &&
      "That file is a script, and what it starts or loads is not hashed. An upgrade that leaves the script untouched is not noticed.",
  ]
  return Output.printable(lines.filter(Boolean).join("\n"))
}

const pin = Define.operation({
  name: "pin",
  summary: "Record the version and SHA-256 of a lane's program, and refuse any other",
  example: "lanekeeper pin --lane claude",
  options: Pin.Options,
  call: (lanekeeper, options) => lanekeeper.pin(options),
  describe: describePin,
})

export const commands: Define.Commands = [preflight, run, batch, delegate, probe, pin]
