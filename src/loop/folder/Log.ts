// What the end of a loop's log says about its agent CLI. The lanes' classifier decides what a line
// means. The work here is to get past the loop's own remarks, which follow every agent's output.
import { stripVTControlCharacters } from "node:util"
import * as Arr from "effect/Array"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as LooseJson from "../../core/LooseJson.js"
import * as Reasons from "../../core/Reasons.js"
import * as Redact from "../../core/Redact.js"
import * as TimeText from "../../core/TimeText.js"
import * as ErrorLines from "../../lanes/ErrorLines.js"
import * as Failures from "../../lanes/Failures.js"
import * as OwnLines from "../../lanes/OwnLines.js"
import * as Programs from "../../lanes/Programs.js"
import * as RetryTime from "../../lanes/RetryTime.js"

/** A failure that every further agent on the same lane would meet too. The watchdog stores one. */
export const Cause = Schema.Struct({
  reason: Schema.String.pipe(Schema.filter(Reasons.isReason)),
  subreason: Schema.optional(Schema.String),
  /** It is known if lanekeeper named it, or if only one CLI uses these words. */
  lane: Schema.optional(Schema.String),
  line: Schema.String,
  resetsAt: Schema.optional(Schema.Number),
  /** When the log that showed it was last written to. */
  at: Schema.Number,
})
export type Cause = typeof Cause.Type

export interface LaneFailure extends Cause {
  /** Nothing at all has been printed after it. */
  readonly isLast: boolean
  /** The agent before this one failed in the same way. */
  readonly isRepeated: boolean
}

/** What a lanekeeper has said that it is waiting for. */
export interface Wait {
  readonly lane: string
  readonly reason: string
  readonly until: number
}

export interface Log {
  readonly path: string
  /** When it was last written to. Its times of day and its delays are counted from then. */
  readonly at: number
  readonly lastLine: string | undefined
  /** It holds nothing but the loop's own remarks. */
  readonly isBlank: boolean
  readonly failure: LaneFailure | undefined
  readonly wait: Wait | undefined
}

interface Moment extends RetryTime.Moment {
  readonly now: number
}

type Lines = ReadonlyArray<string>
type Found = Omit<Cause, "at">

const timestamp = /^\[?(?:\d{4}-\d\d-\d\d[ T]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:[\d.:+Z-]+\]? /

/** What a loop prints between its agents. An answer may have the same words, but not in these forms. */
const remarks = [
  // These are a rule, a heading and a log level.
  /^[^\p{L}]*$|^\W*[-=#*━─]{3}|^\[[a-z]+\] /iu,
  // These count the rounds.
  /\b(?:iter(?:ation)?|loop|round|attempt|retry)\W{1,3}\d|^\W*task \d+ ?(?:\/|of|:)/i,
  // These say what the script has seen, or does next.
  /^\W*(?:ralph\w*|check|loop|starting|reached max\w*|\S+ (?:failed|exited))\b|\bexit (?:code|status)\b/i,
  /(?:^\W*|[.,;:-] )(?:retrying|waiting|sleeping|continuing|stopping|exiting|aborting|giving up)\b/i,
  // Git says these when an agent has left nothing to commit or to push.
  /^(?:Everything up-to-date|Already up to date|nothing to commit|No changes to commit|On branch |Your branch is |branch '.*' set up to track)/,
]

/** An error of several lines goes on in the middle of a sentence, or with advice. */
const continuation =
  /^(?:but|or|and|A newer version)\b|^\W*(?:Please|Tip|Try|Run|Up(?:date|grade)|Visit|Learn more|To continue|Quota)\b/

/** Lanekeeper's own report of a failure begins so, and its guidance follows. */
const ownHeading = /^(\S+): (?:skipped|need_input|failed|timeout) \((\w+)\)$/

const waitLine = /^warning: Waiting (?:up to )?(\w+) for (.+?) \((\w+)\)/

const isPlain = (line: string): boolean =>
  ["other", "dump"].includes(OwnLines.ofAnyAuthor(line).kind) && !continuation.test(line)

const namesFault = (line: string) => /^error: /i.test(line) && Failures.classify(line) !== undefined

const isRemark = (line: string): boolean =>
  remarks.some((form) => form.test(line)) && isPlain(line) && !namesFault(line)

const isAnswer = (line: string): boolean =>
  /^[^\s<"{}\]]/.test(line) && isPlain(line) && !isRemark(line)

const withoutRemarks = (lines: Lines): Lines =>
  lines.slice(0, lines.findLastIndex((line) => !isRemark(line)) + 1)

const isLanesFault = (reason: string): reason is Reasons.Reason =>
  Reasons.isReason(reason) && Reasons.meaningOf(reason).blame === "lane" && reason !== "concurrency"

const after = ({ now }: Moment, seconds: number | undefined) =>
  seconds && (Math.floor(now / 1000) + seconds) * 1000

/** Reads the failure that a lanekeeper command printed last, in words or as JSON. */
const fromLanekeeper = (lines: Lines, moment: Moment): Found | undefined => {
  const body = withoutRemarks(lines)
  const headingAt = lines.findLastIndex((line) => ownHeading.test(line))
  const [heading = "", guidance = "", ...rest] = headingAt < 0 ? [] : lines.slice(headingAt)
  const isFinal = withoutRemarks(rest).every((line) => /^(?: {2}|Its last words: |$)/.test(line))
  const [, named, printed] = (isFinal && ownHeading.exec(heading)) || []

  const result = LooseJson.parseObject(body.at(-1) ?? "")
  const isResult = result?.ok === false && "guidance" in result
  const [lane, reason = "", line = ""] = isResult
    ? [result.lane, result.reason, result.guidance].map(LooseJson.asString)
    : [named, printed, guidance]
  if (!isLanesFault(reason)) return undefined
  const resetsAt = after(moment, RetryTime.secondsIn(line, moment))
  const isNamed = lane !== "" && lane !== "lanekeeper"
  return { reason, subreason: undefined, lane: isNamed ? lane : undefined, line, resetsAt }
}

const fromAgent = (lines: Lines, moment: Moment): Found | undefined => {
  const body = withoutRemarks(lines)
  const ended: ErrorLines.Ended = { outputs: [body.join("\n")], exit: "unknown" }
  const matches = Object.entries(Programs.byKind).flatMap(([lane, cli]) => {
    const match = ErrorLines.find(ended, { ...moment, cli })
    return match !== undefined && isLanesFault(match.fault.reason) ? [{ ...match, lane, cli }] : []
  })
  // The classifier allows a few lines after an error. Here those may be the next agent's answer.
  const final = matches.filter(({ line }) => {
    const at = body.findLastIndex((candidate) => candidate.trimEnd() === line)
    const before = body[at - 1] ?? ""
    const isQuoted = isAnswer(before) && before.endsWith(":")
    return at < 0 || !(isQuoted || body.slice(at + 1).some(isAnswer))
  })
  const byOwnWords = final.filter(
    ({ cli, line }) => OwnLines.reader({ cli })(line).kind === "error",
  )
  const [match, rival] = byOwnWords.length > 0 ? byOwnWords : final
  if (match === undefined) return undefined
  const { reason, subreason, retryAfterSeconds } = match.fault
  const lane = rival === undefined ? match.lane : undefined
  return { reason, subreason, lane, line: match.line, resetsAt: after(moment, retryAfterSeconds) }
}

const findCause = (lines: Lines, moment: Moment) =>
  fromLanekeeper(lines, moment) ?? fromAgent(lines, moment)

const findFailure = (lines: Lines, moment: Moment): LaneFailure | undefined => {
  const cause = findCause(lines, moment)
  if (cause === undefined) return undefined
  const body = withoutRemarks(lines)
  // The agent before this one ended at the loop's last remark, or else at the line above.
  const remarkAt = body.findLastIndex((line) => line.trim() !== "" && isRemark(line))
  const earlier = body.slice(0, remarkAt < 0 ? -1 : remarkAt)
  return {
    ...cause,
    at: moment.now,
    isLast: lines.slice(body.length).every((line) => line.trim() === ""),
    isRepeated: findCause(earlier, moment)?.reason === cause.reason,
  }
}

const findWait = (lastLine: string, { now }: Moment): Wait | undefined => {
  const [, time = "", lane = "", reason = ""] = waitLine.exec(lastLine) ?? []
  const millis = TimeText.durationMillis(time)
  return millis === undefined ? undefined : { lane, reason, until: now + millis }
}

/** `moment` is when the text was last added to. Its lines come back with `secrets` masked. */
export const interpret = (
  text: string,
  moment: Moment,
  secrets: ReadonlyArray<string> = [],
): Omit<Log, "path" | "at"> => {
  const lines = OwnLines.split(stripVTControlCharacters(text)).map((line) =>
    line.replace(timestamp, ""),
  )
  const redact = (line: string) => Redact.text(line.trim().slice(0, 4000), secrets).slice(0, 300)
  const lastLine = Arr.findLast(lines, (line) => /\p{L}/u.test(line))
  const failure = findFailure(lines, moment)
  return {
    lastLine: Option.getOrUndefined(Option.map(lastLine, redact)),
    isBlank: lines.every(isRemark),
    failure: failure && { ...failure, line: redact(failure.line) },
    wait: findWait(
      Option.getOrElse(lastLine, () => ""),
      moment,
    ),
  }
}

/**
 * A loop that uses `tee /dev/stderr` empties its log for each agent, and an empty log does not show
 * that the lane is back. The failure that was last seen stands until an agent prints something.
 */
export const recalling = (log: Log, cause: Cause | undefined): Log =>
  cause && log.isBlank ? { ...log, failure: { ...cause, isLast: false, isRepeated: true } } : log
