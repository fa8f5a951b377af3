// The commands that work on a lane: `preflight`, `run`, `probe` and `pin`.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Columns from "../../core/Columns.js"
import * as Field from "../../core/Field.js"
import * as Pin from "../../runner/Pin.js"
import * as Preflight from "../../runner/Preflight.js"
import * as Probe from "../../runner/probe/Probe.js"
import * as Run from "../../runner/Run.js"
import * as Define from "../Define.js"
import * as Output from "../Output.js"
import * as Stdin from "../Stdin.js"

const preflight = Define.operation({
  name: "preflight",
  summary: "Say whether a lane can work now",
  example: "lanekeeper preflight --lane agy --deep",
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

const run = Define.operation({
  name: "run",
  summary: "Get one answer, with no tools, from a throwaway home",
  example: 'lanekeeper run "Name three rivers." --timeout 1m',
  options: Schema.Struct({
    ...Run.Options.fields,
    prompt: Field.optionalArgument("PROMPT", Schema.String, "The prompt; without it, stdin"),
  }),
  call: Effect.fnUntraced(function* (lanekeeper, options) {
    const prompt = Stdin.isStdinArgument(options.prompt)
      ? yield* Stdin.readText("PROMPT")
      : options.prompt
    return yield* lanekeeper.run({ ...options, prompt })
  }),
  stdout: "answer",
  // A script gets the answer exactly, but a terminal must not obey it.
  describe: ({ data }: Run.Answered) =>
    process.stdout.isTTY ? Output.printable(data.text) : data.text,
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

const pin = Define.operation({
  name: "pin",
  summary: "Record a lane's version and SHA-256, and refuse any other",
  example: "lanekeeper pin --lane agy",
  options: Pin.Options,
  call: (lanekeeper, options) => lanekeeper.pin(options),
  describe: ({ lane, data }) => {
    if (!data.pinned) return `${lane}: not pinned. Any supported version runs.`
    return [
      `${lane}: pinned to ${data.version} (SHA-256 ${data.sha256}).`,
      "Any other binary is now refused. After an upgrade, pin again.",
    ].join("\n")
  },
})

export const commands: Define.Commands = [preflight, run, probe, pin]
