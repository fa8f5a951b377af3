// Finds the lines of a shell command's output that report a failure. Where an agent CLI ran, its own
// errors decide, as under `exec`. A user's script may report a failure in any words, so there the
// work is to ignore text that only mentions one, such as an answer, a test's name or a line of source.
import * as ErrorLines from "../lanes/ErrorLines.js"
import * as Failures from "../lanes/Failures.js"
import * as OwnLines from "../lanes/OwnLines.js"
import type * as Programs from "../lanes/Programs.js"

export interface Output {
  readonly text: string
  /** Whether the command exited with an error. */
  readonly failed: boolean
}

/** What the command line says about the output. */
export interface Origin {
  /** The agent CLIs of the lanes that the command calls. */
  readonly clis: ReadonlyArray<Programs.Program>
  /** How often it starts an agent CLI or lanekeeper itself, and not through a script. */
  readonly directCalls: number
  /** It runs one program, so the exit code is that program's. */
  readonly isOneProgram: boolean
  /** The programs whose absence is a lane's fault. */
  readonly programs: ReadonlyArray<string>
}

/** This matches a line in which a test runner names a test. */
const testName =
  /^\s*(?:(?:not )?ok \d|\d+\) |# Subtest|[✔✓√✗✘✖×●▶❯↓○﹣]|✕(?! \[API Error)|(?:--- )?(?:PASS|FAIL|SKIP)(?:ED)?[: ]|=== RUN|test \S+ \.\.\. |\S+::\S)|\.\.\. (?:ok|FAIL)$/

/** This matches source code as grep, a diff, a compiler, a stack trace or a code frame shows it. */
const sourceCode =
  /^\+|^-(?:\t| {2})|^\s*(?:\/\/ |at \S.*:\d+\)?$|>?\s*\d+ ?[|│]|[\w./\\@-]+\.(?:[cm]?[jt]sx?|py|go|rs|java|rb|md|json|log)[:(]\d)/

/** An MCP server has a login of its own, and the agent works on without that server. */
const aboutMcpServer = /(?<![a-z])r?mcp(?![a-z])/i

const errorLabel = /^.{0,60}(?:error|exception|fail(?:ed|ure)|fatal|エラー|失敗)\W{0,2}[:：]/i

/** Only a text about an error has these words. */
const explanation =
  /\b(?:means|indicates|(?:happens|occurs|is returned) (?:when|if|because))\b|意味/

/** A model reports its work in Markdown and in these words. */
const workReport =
  /^\s*(?:[-*•>#]+|\d+\.) \S{3}|`\w{3}|\bI(?: [a-z]{2}|['’])|\b(?:[Aa]dd(?:ed|s)|[Ff]ixe[ds]|[Hh]andl(?:e[sd]?|ing)|returns|responds|[Ii]mplemented|should)\b|[のをはが](?:処理|場合|対応)|を(?:追加|修正|実装)/

const isNarration = (line: string): boolean =>
  explanation.test(line) || (workReport.test(line) && !errorLabel.test(line))

const isSentence = (line: string): boolean =>
  /^(?:\S+ ){4}.*[.!?]$|。$/.test(line) && !errorLabel.test(line)

/** A model that has worked on rate limiting mentions it too, but without any of these words. */
const errorWords = /error|fail|exceed|exhaust|reached|limited|too many|429|again/i

/** An error message names its cause at once, and a sentence about one may do so anywhere. */
const opensWithCause = (line: string, context: Failures.Context): boolean =>
  Failures.classify(line.split(" ", 5).join(" "), context) !== undefined

/** What a line of a user's script says, if it reports a failure. */
const readScriptLine = (
  line: string,
  { failed }: Output,
  context: Failures.Context,
): ErrorLines.Match | undefined => {
  if (testName.test(line) || sourceCode.test(line) || aboutMcpServer.test(line)) return undefined
  const fault = Failures.classify(line, context)
  if (fault === undefined || isNarration(line)) return undefined
  if (failed) return { fault, line }
  const isOnlyMentioned =
    (fault.reason === "rate_limited" && !errorWords.test(line)) ||
    (isSentence(line) && !opensWithCause(line, context) && !/\bfailed\b/.test(line))
  return isOnlyMentioned ? undefined : { fault, line }
}

/** What a line says if it is a CLI's own, and final. */
const readOwnLine = (
  line: OwnLines.Line,
  context: Failures.Context,
): ErrorLines.Match | undefined => {
  if (line.kind === "error") return ErrorLines.matchOf(line, context)
  if (line.kind !== "event") return undefined
  const failure = line.reports.find((report) => report.kind === "failed")
  return failure && ErrorLines.matchOf(failure.error, context)
}

/** Whether the output holds an agent's events, steps or answer, any of which may quote an error. */
const holdsAgentWork = (
  lines: ReadonlyArray<OwnLines.Line>,
  { failed }: Output,
  { directCalls, clis }: Origin,
): boolean => {
  const mayBeAnswer = !failed && directCalls > 0
  return lines.some((line) => {
    if (line.kind === "event") return clis.length > 0 || line.reports.length > 0
    if (line.kind === "step") return clis.length > 0
    if (line.kind !== "other" || !mayBeAnswer) return false
    const isProse = isNarration(line.text) || isSentence(line.text)
    return isProse && readScriptLine(line.text, { text: "", failed }, {}) === undefined
  })
}

/** Reads every line as a script's. It serves output that no agent CLI has had a part in. */
export const inScriptOutput = (
  output: Output,
  { programs }: Origin,
): ReadonlyArray<ErrorLines.Match> =>
  output.text.split("\n").flatMap((wholeLine) => {
    const line = Failures.truncate(wholeLine).trimEnd()
    const isRetry = !output.failed && OwnLines.ofAnyAuthor(line).kind === "retry"
    if (isRetry) return []
    const own = OwnLines.isError(line)
      ? ErrorLines.matchOf({ text: line }, { programs })
      : undefined
    return (
      (testName.test(line) ? undefined : own) ?? readScriptLine(line, output, { programs }) ?? []
    )
  })

/** The failures that the output reports. Those of the CLIs that were called come first. */
export const find = (output: Output, origin: Origin): ReadonlyArray<ErrorLines.Match> => {
  const { clis, directCalls, isOneProgram, programs } = origin
  const maskedExit = isOneProgram ? "success" : "unknown"
  const ended = { outputs: [output.text], exit: output.failed ? "error" : maskedExit } as const
  const reported = clis.flatMap((cli) => ErrorLines.find(ended, { cli }) ?? [])
  const isOneCall = directCalls === 1 && clis.length === 1
  if (isOneCall && reported.length > 0) return reported

  const lines = OwnLines.split(output.text).map(OwnLines.ofAnyAuthor)
  if (!holdsAgentWork(lines, output, origin))
    return [...reported, ...inScriptOutput(output, origin)]
  // The error of one call may stand before the work of the next.
  const earlier = isOneCall ? [] : lines.flatMap((line) => readOwnLine(line, { programs }) ?? [])
  return [...reported, ...earlier]
}
