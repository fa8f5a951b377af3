// Says who wrote one line of an output: an agent CLI about itself, or the work that it did, which
// can quote any failure. It goes by the forms in each lane's `Errors.ts`.
// The gate bundles this file, so it must not import Effect.
import { asObject, type JsonObject, parseObject } from "../core/LooseJson.js"
import { orUndefined } from "../core/Try.js"
import type { Report } from "./ErrorFacts.js"
import * as Failures from "./Failures.js"
import * as MissingProgram from "./MissingProgram.js"
import * as Programs from "./Programs.js"

export type Line =
  | { readonly kind: "event"; readonly reports: ReadonlyArray<Report> }
  | {
      /**
       * - `error`: the line is the CLI's by its words or its opening.
       * - `labelled`: only a label says so, which other programs use too.
       * - `retry`: the CLI will try again.
       * - `detail`: it adds to the error above it.
       * - `step`: the CLI begins a further step of its work.
       * - `tool`: a tool's output follows.
       * - `closing`: the CLI is about to exit.
       * - `verdict`: a test runner or a build tool has finished.
       * - `dump`: it is blank, a stack frame, or a field of an error.
       */
      readonly kind:
        | "error"
        | "labelled"
        | "retry"
        | "detail"
        | "step"
        | "tool"
        | "closing"
        | "verdict"
        | "dump"
        | "other"
      readonly text: string
      /** The line has a label or an opening of the CLI's, and not only the words of a message. */
      readonly isMarked: boolean
      /** The line goes on past the first words of a message, as a model's sentence would. */
      readonly runsOn: boolean
    }

/** Whose lines to look for. */
export interface Author {
  /** Without this, the lines of any agent CLI count. */
  readonly cli?: Programs.Program | undefined
  /** The programs whose absence is the author's fault, besides its CLI. */
  readonly programs?: ReadonlyArray<string> | undefined
}

const startsWith = (patterns: ReadonlyArray<RegExp>, then = ""): RegExp => {
  const alternatives = patterns.map(({ source }) => source).join("|")
  return new RegExp(`^(?:${alternatives || "(?!)"})${then}`)
}

/** A timestamp, and the marks that a wrapper or a terminal puts before any error. */
const decoration = /^(?:\[[\dT:.Z-]{8,30}\] )?(?:[■✕] )?/
const wrapperLabel = /^[Ee]rror: /

/** These are the errors of the AI SDK and of a script that lacks Node. */
const commonOpenings = [/AI_RetryError: /, /\/usr\/bin\/env: .node.: /]

const verdict = new RegExp(
  [
    /^\s*(?:(?:not )?ok \d|# (?:pass|fail|tests) |[✔✓✖✗×❯●ℹ] |(?:--- )?(?:PASS|FAIL))/,
    /^\s*Tests?(?: Files| Suites)?:? +\d/,
    /\b\d+ (?:\w+ )?(?:passed|failed|passing|failing)\b/,
    /^\s*AssertionError|^npm (?:ERR!|error) |^make\S*: \*\*\*|^fatal: /,
  ]
    .map(({ source }) => source)
    .join("|"),
)

/** A server's page of HTML or JSON may follow an error too. */
const dump = /^(?:\s|$|[<"{}\]]|Node\.js v)/

/** What follows the first words of a message, up to its advice or its reset time. */
const endOfMessage = /^(?:[.!]?$|\. [A-Z]|\.? \(|[:|]|.* [·∙] )/

/** A sentence about a message goes on with one of these words. */
const notDiscussed = "(?![\"'`”]| (?:is|was|means|appears|indicates|errors?|messages?)\\b)"

const compile = (cli: Programs.Program | undefined) => {
  const authors = Programs.allFacts.filter((facts) => cli === undefined || facts.cli === cli)
  const lanes = authors.flatMap(({ errors }) => errors ?? [])
  const forms = lanes.map((lane) => lane.forms)
  const messages = lanes.flatMap((lane) => Object.values(lane.messages).flat())
  const otherPrograms = Programs.names.filter((name) => name !== cli?.program)
  return {
    aboutOthers: new RegExp(String.raw`^\W*(?:${otherPrograms.join("|")})\b|\bMCP\b`, "i"),
    readers: forms.map(({ readEvent }) => readEvent),
    message: startsWith(messages, String.raw`(?!(?<=\w)\w)${notDiscussed}`),
    opening: startsWith([...commonOpenings, ...forms.flatMap(({ openings }) => openings)]),
    label: startsWith(forms.flatMap(({ label }) => label ?? [])),
    retry: startsWith(forms.flatMap(({ retries }) => retries ?? [])),
    detail: startsWith(forms.flatMap(({ details }) => details ?? [])),
    step: startsWith(forms.flatMap(({ stepHeadings }) => stepHeadings ?? [])),
    tool: startsWith(forms.flatMap(({ toolHeadings }) => toolHeadings ?? [])),
    closing: startsWith(forms.flatMap(({ closings }) => closings ?? [])),
  }
}

/** The gate asks for the same author's patterns once for each command of a turn. */
const compiled = new Map<Programs.Program | undefined, ReturnType<typeof compile>>()

/** Claude Code's `json` format is a list of events with `--verbose`, and a tail may lack its start. */
const lastOfList = (line: string): JsonObject | undefined => {
  if (!line.endsWith("}]")) return undefined
  const starts = Array.from(line.matchAll(/[[,](?=\{")/g), ({ index }) => index + 1)
  for (const start of starts.slice(-100).reverse()) {
    const last = orUndefined((): unknown => JSON.parse(line.slice(start, -1)))
    if (last !== undefined) return asObject(last)
  }
  return undefined
}

/** Makes the function that says what each line of this author's output is. */
export const reader = ({ cli, programs = [] }: Author): ((line: string) => Line) => {
  const forms = compiled.get(cli) ?? compile(cli)
  compiled.set(cli, forms)
  const ownPrograms = [...(cli === undefined ? Programs.names : [cli.program]), ...programs]

  const readJson = (line: string): Line | undefined => {
    const event = parseObject(line) ?? lastOfList(line)
    if (event === undefined || /^\s/.test(line)) return undefined
    const reports = forms.readers.map((read) => read(event)).find((each) => each !== undefined)
    const isEvent = reports !== undefined || "type" in event || "event" in event
    return isEvent ? { kind: "event", reports: reports ?? [] } : undefined
  }

  const cannotStart = (text: string): boolean =>
    ownPrograms.includes(MissingProgram.namedIn(text, ownPrograms) ?? "") ||
    Failures.isAboutWsl(text)

  /** `bare` is the line without its decoration, and `text` is that without its label. */
  const kindOf = (line: string, bare: string, text: string): Exclude<Line["kind"], "event"> => {
    if (forms.retry.test(text)) return "retry"
    if (forms.opening.test(text) || forms.message.test(text)) return "error"
    if (forms.detail.test(line)) return "detail"
    if (forms.step.test(bare)) return "step"
    if (cli !== undefined && forms.tool.test(line)) return "tool"
    if (forms.closing.test(bare)) return "closing"
    if (verdict.test(line)) return "verdict"
    if (dump.test(line)) return "dump"
    if (cannotStart(text)) return "error"
    const isLabelled = cli !== undefined && forms.label.test(bare) && !forms.aboutOthers.test(text)
    return isLabelled ? "labelled" : "other"
  }

  const readText = (line: string): Line => {
    const bare = line.replace(decoration, "")
    const text = bare.replace(forms.label, "").replace(wrapperLabel, "")
    const kind = kindOf(line, bare, text)
    const isMarked = text !== bare || (kind === "error" && forms.opening.test(text))
    const words = kind === "error" ? forms.message.exec(text)?.[0] : undefined
    const runsOn = words !== undefined && !endOfMessage.test(text.slice(words.length))
    return { kind, text: line, isMarked, runsOn }
  }

  return (line) => readJson(line) ?? readText(Failures.truncate(line).trimEnd())
}

/** Says what a line is, whichever agent CLI may have printed it. */
export const ofAnyAuthor = (line: string): Line => reader({})(line)

/** Whether any agent CLI would print this line as an error of its own. */
export const isError = (text: string): boolean => {
  const line = ofAnyAuthor(text)
  if (line.kind !== "event") return line.kind === "error" || line.kind === "retry"
  return line.reports.some((report) => "error" in report)
}

/** Gemini CLI spreads one JSON document over several lines. */
const spreadDocument = /^\{\n(?: {2}.*\n)+\}$/gm

/** Splits an output so that each JSON document has one line. */
export const split = (output: string): ReadonlyArray<string> =>
  output
    .replace(/\r\n?/g, "\n")
    .replace(spreadDocument, (document) => document.replaceAll("\n", ""))
    .split("\n")
