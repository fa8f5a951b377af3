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
  /** How often it starts a lane's program or lanekeeper itself, and not through a script. */
  readonly directCalls: number
  /** It starts an agent CLI by its name, so all that is not that CLI's own may be a model's. */
  readonly startsCli: boolean
  /** It makes one call, and has that call's exit code. */
  readonly ownsExitCode: boolean
  /** It runs more than one program that prints. */
  readonly sharesOutput: boolean
  /** The programs whose absence is a lane's fault. */
  readonly programs: ReadonlyArray<string>
}

/** This matches a line in which a test runner names a test. */
const testName =
  /^\s*(?:(?:not )?ok \d|\d+\) |# Subtest|[✔✓√✗✘✖×●▶❯↓○﹣]|✕(?! \[API Error)|(?:--- )?(?:PASS|FAIL|SKIP)(?:ED)?[: ]|=== RUN|test \S+ \.\.\. |\S+::\S)|\.\.\. (?:ok|FAIL)$/

/** This matches source code as grep, a diff, a compiler, a stack trace or a code frame shows it. */
const sourceCode =
  /^\+|^-(?:\t| {2})|^\s*(?:\/\/ |at \S.*:\d+\)?$|>?\s*\d+ ?[|│]|[\w./\\@-]+\.(?:[cm]?[jt]sx?|py|go|rs|java|rb|md|json|log)[:(]\d)/

const errorLabel = /^.{0,60}(?:error|exception|fail(?:ed|ure)|fatal|エラー|失敗)\W{0,2}[:：]/i

/** Only a text about an error has these words. */
const explanation =
  /\b(?:means|indicates|(?:happens|occurs|is returned) (?:when|if|because))\b|意味/

/** A model reports its work in Markdown and in these words. */
const workReport =
  /^\s*(?:[-*•>#]+|\d+\.) \S{3}|^\| |`\w{3}|\bI(?: [a-z]{2}|['’])|\b(?:[Aa]dd(?:ed|s)|[Ff]ixe[ds]|[Hh]andl(?:e[sd]?|ing)|returns|responds|[Ii]mplemented|should)\b|[のをはが](?:処理|場合|対応)|を(?:追加|修正|実装)/

const sentence = /^(?:\S+ ){4}.*[.!?]$/

/** A sentence that reports a failure says that something has gone wrong, or what to do about it. */
const complaint =
  /\b(?:failed|exceeded|exhausted|depleted|reached|hit|insufficient|too low|not found|no installed|try again|please)\b/i

/** A model that has worked on rate limiting mentions it too, but without any of these words. */
const limitWords = /error|fail|exceed|exhaust|reached|limited|too many|429|again/i

/** Whether a script's line only talks about the failure that it names. The first rule decides. */
const isProse = (line: string, failed: boolean): boolean => {
  if (explanation.test(line)) return true
  if (errorLabel.test(line)) return false
  if (workReport.test(line)) return true
  if (failed) return false
  return sentence.test(line) && !complaint.test(line)
}

/** What a line of a user's script says, if it reports a failure. */
const readScriptLine = (
  line: string,
  { failed }: Output,
  context: Failures.Context,
): ErrorLines.Match | undefined => {
  if (sourceCode.test(line)) return undefined
  const fault = Failures.classify(line, context)
  if (fault === undefined || isProse(line, failed)) return undefined
  const isOnlyTopic = fault.reason === "rate_limited" && !failed && !limitWords.test(line)
  return isOnlyTopic ? undefined : { fault, line }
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

/** Whether a script's output holds an agent's events, steps or answer, which may quote an error. */
const holdsAgentWork = (
  lines: ReadonlyArray<OwnLines.Line>,
  { failed }: Output,
  { directCalls, clis }: Origin,
): boolean =>
  lines.some((line) => {
    if (line.kind === "event") return clis.length > 0 || line.reports.length > 0
    if (line.kind === "step") return clis.length > 0
    return line.kind === "other" && !failed && directCalls > 0 && isProse(line.text, failed)
  })

/** Reads every line as a script's. It serves output that no agent CLI has had a part in. */
export const inScriptOutput = (
  output: Output,
  { programs }: Origin,
): ReadonlyArray<ErrorLines.Match> =>
  output.text.split("\n").flatMap((wholeLine) => {
    const line = Failures.truncate(wholeLine).trimEnd()
    const isRetry = !output.failed && OwnLines.ofAnyAuthor(line).kind === "retry"
    if (isRetry || testName.test(line)) return []
    const own = OwnLines.isError(line)
      ? ErrorLines.matchOf({ text: line }, { programs })
      : undefined
    return own ?? readScriptLine(line, output, { programs }) ?? []
  })

/** A model quotes an error in such a block. */
const codeBlock = /^```.*\n[\s\S]*?^```/gm

/** A wrapper with a CLI's name may print these with no label, and no answer is worded so. */
const bareError = /^(?:HTTP (?:402|429)(?: [A-Z][A-Za-z ]{0,20})?$|dial tcp[ :])/

const isWork = (line: OwnLines.Line): boolean =>
  line.kind === "step" || (line.kind === "event" && readOwnLine(line, {}) === undefined)

/**
 * `exec` forgets an error that other output follows. On a command line, that output may be the next
 * program's, so here only the further work of the same call makes an error obsolete.
 */
const amongOtherOutput = (
  { text }: Output,
  { directCalls, sharesOutput, startsCli, programs }: Origin,
): ReadonlyArray<ErrorLines.Match> => {
  const lines = OwnLines.split(text.replace(codeBlock, "")).map(OwnLines.reader({ programs }))
  const final = directCalls === 1 ? lines.slice(lines.findLastIndex(isWork) + 1) : lines
  return final.flatMap((line) => {
    if (line.kind === "other" && bareError.test(line.text)) {
      return ErrorLines.matchOf(line, { programs }) ?? []
    }
    return sharesOutput || !startsCli ? (readOwnLine(line, { programs }) ?? []) : []
  })
}

/** The failures that the output reports. Those of the CLIs that were called come first. */
export const find = (output: Output, origin: Origin): ReadonlyArray<ErrorLines.Match> => {
  const { clis, directCalls, startsCli, ownsExitCode } = origin
  const exitOfZero = ownsExitCode ? "success" : "unknown"
  const ended: ErrorLines.Ended = {
    outputs: [output.text],
    exit: output.failed ? "error" : exitOfZero,
  }
  const reported = clis.flatMap((cli) => ErrorLines.find(ended, { cli }) ?? [])
  const isOneCall = directCalls === 1 && clis.length === 1
  if (isOneCall && reported.length > 0) return reported
  if (startsCli) return [...reported, ...amongOtherOutput(output, origin)]

  const lines = OwnLines.split(output.text).map(OwnLines.ofAnyAuthor)
  if (!holdsAgentWork(lines, output, origin))
    return [...reported, ...inScriptOutput(output, origin)]
  return isOneCall ? reported : [...reported, ...amongOtherOutput(output, origin)]
}
