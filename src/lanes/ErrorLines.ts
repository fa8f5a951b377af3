// Which of a failed command's last lines an agent CLI wrote about itself. The rest is the work that it did, and
// that can quote any failure. What such a line means is for the table in `Failures`.
import { stripVTControlCharacters } from "node:util"
import * as Arr from "effect/Array"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import * as Failures from "./Failures.js"
import type { Fault } from "./Fault.js"
import * as Programs from "./Programs.js"

const anyOf = (...patterns: ReadonlyArray<RegExp>) => patterns.map(({ source }) => source).join("|")

const label = /^(?:\[[\dT:.Z-]{8,30}\] )?(?:(?:ERROR|[Ee]rror): |[■✕] )?/

const opening = new RegExp(
  `^(?:${anyOf(
    /You['’]ve hit your |You have exhausted your |Your access token |Your prepayment credits |Quota exceeded\. /,
    /Reconnecting\.\.\. |unexpected status \d{3} |exceeded retry limit|stream disconnected before completion/,
    /We['’]re currently experiencing |Missing environment variable: `|Missing optional dependency @openai/,
    /\[?API Error: |Invalid API key ·|Not logged in ·|Credit balance is too low|Failed to authenticate\./,
    /Claude (?:AI )?usage limit reached|(?:\d-hour|Session|Weekly) limit reached|claude native binary /,
    /Not logged in\. Run `codex login`/,
    /OAuth token (?:has expired|revoked)|There['’]s an issue with the selected model/,
    /(?:TerminalQuota|RetryableQuota|IneligibleTier|ModelNotFound)Error: |Error (?:authenticating|when talking to Gemini)/,
    /Attempt \d+ failed(?: with status|\. Retrying|: You have)|When using Gemini API|Please set an Auth method/,
    /AI_RetryError: |AGY_ERROR: |Individual quota reached|Eligibility check failed|[Aa]uthentication (?:expired|failed or timed out)/,
    /\/usr\/bin\/env: .node.: /,
  )})`,
)

/** A test runner's verdict, a build tool's, or the start of the agent's next step. */
const work = new RegExp(
  anyOf(
    /^\s*(?:(?:not )?ok \d|# (?:pass|fail|tests) |[✔✓✖✗×❯●ℹ] |(?:--- )?(?:PASS|FAIL)|Tests?(?: Files| Suites)?:? +\d)/,
    /\b\d+ (?:\w+ )?(?:passed|failed|passing|failing)\b|^\s*AssertionError|^npm (?:ERR!|error) |^make\S*: \*\*\*/,
    /^(?:codex|thinking|exec|user)$|^\{"(?:type|event)":/,
  ),
)

/** Stack frames, dumps of an error's fields, and counts of tokens follow a CLI's last words. */
const trailer = /^(?:\s|$|[}\]]|[\d,]+$|tokens used|Node\.js v)/

/** How many other lines may follow the error, such as its own second sentence or a wrapper's remark. */
const reach = 5

const Message = Schema.Struct({ message: Schema.String })
const ErrorEvent = Schema.Union(
  Schema.Struct({ type: Schema.Literal("error"), message: Schema.String }),
  Schema.Struct({ type: Schema.Literal("turn.failed", "result"), error: Message }),
  Schema.Struct({
    type: Schema.Literal("result"),
    is_error: Schema.Literal(true),
    result: Schema.String,
  }),
  Schema.Struct({
    event: Schema.Literal("result"),
    result: Schema.Struct({ error: Schema.NonEmptyString }),
  }),
)

const messageOf = (event: typeof ErrorEvent.Type): string => {
  if ("message" in event) return event.message
  if ("error" in event) return event.error.message
  return "event" in event ? event.result.error : event.result
}

const isOwn = (line: string, programs: ReadonlyArray<string>): boolean => {
  const text = line.replace(label, "")
  const spawned = /^spawn(?:Sync)? (?:.*[\\/])?([\w-]+)\S* ENOENT$/.exec(text)?.[1]
  if (spawned !== undefined)
    return [...programs, ...Programs.all.map(({ program }) => program)].includes(spawned)
  return (
    opening.test(text) ||
    Failures.isAboutWsl(text) ||
    Failures.missingProgram(text, programs) !== undefined
  )
}

export interface Named {
  readonly fault: Fault
  /** Not yet redacted. */
  readonly line: string
}

/** The lane's fault, if the end of one of a failed command's outputs names one. */
export const find = (tail: string, context: Failures.Context): Option.Option<Named> => {
  const candidates: Array<string> = []
  let others = 0
  for (const whole of Arr.reverse(stripVTControlCharacters(tail).split(/\r?\n|\r/))) {
    const event = whole.startsWith("{") ? Decode.json(ErrorEvent)(whole) : Option.none()
    const line = Failures.opening(Option.match(event, { onNone: () => whole, onSome: messageOf }))
    if (Option.isNone(event) && work.test(line)) break
    if (Option.isNone(event) && trailer.test(line)) continue
    if (Option.isSome(event) || isOwn(line, context.programs ?? [])) candidates.push(line)
    else if (++others > reach) break
  }
  return Arr.findFirst(candidates, (line) =>
    Option.map(Option.fromNullable(Failures.classify(line, context)), (fault) => ({ fault, line })),
  )
}
