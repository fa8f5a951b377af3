// The one table of failure texts. Give it only a program's own error lines: a model can quote any of these.
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Durations from "../core/Durations.js"
import { type Fault, isPending } from "./Fault.js"

const anyOf = (...patterns: ReadonlyArray<RegExp>) => new RegExp(patterns.map(({ source }) => source).join("|"), "i")

const status = (codes: string) => new RegExp(String.raw`\b(?:code|HTTP|status|error_code)\W{0,3}(?:${codes})\b`)

// The first match decides, so a specific cause stands before the status code that carries it.
const table: ReadonlyArray<readonly [Fault["reason"], RegExp]> = [
  [
    "runtime_missing",
    anyOf(/\benv: .{1,40}: No such file/, /error while loading shared libraries/, /GLIBC_\S+ not found/),
  ],
  ["credits_depleted", anyOf(/credits? balance is too low/, /credits are depleted/, status("402"))],
  [
    "account_ineligible",
    anyOf(/\bnot eligible for\b/, /\baccount ineligible\b/, /location is not supported/, /verify your account/),
  ],
  ["model_invalid", anyOf(/invalid model selection/, /not recognized as a known model/)],
  [
    "auth_required",
    anyOf(
      /\bUNAUTHENTICATED\b/,
      /invalid authentication credentials/,
      /\binvalid_grant\b/,
      /\bAPI_KEY_INVALID\b/,
      /authentication expired/,
      /please (?:sign in|log back in)/,
      status("401"),
    ),
  ],
  [
    "quota",
    anyOf(/quota (?:reached|exhausted)/, /exhausted your (?:\w+ )?quota/, /usage limit/, /\bQUOTA_EXHAUSTED\b/),
  ],
  ["capacity", anyOf(/no capacity available/, /\bMODEL_CAPACITY_EXHAUSTED\b/, /experiencing high (?:traffic|demand)/)],
  [
    "rate_limited",
    anyOf(/exhausted your capacity/, /resource(?:_| has been )?exhausted/, /\brate.?limit/, status("429")),
  ],
  [
    "network",
    anyOf(
      /network (?:issue|error|is unreachable)/,
      /\bdial tcp\b/,
      /connection (?:refused|reset|timed out)/,
      /no such host/,
      /i\/o timeout|TLS handshake|deadline exceeded|context canceled/,
      /(?::|unexpected) EOF\b/,
    ),
  ],
  ["capacity", anyOf(/service is currently unavailable/, status(String.raw`5\d\d`))],
]

const reset = new RegExp(
  String.raw`(?:resets? (?:in|after) |(?:quotaResetDelay|retryDelay)\W{1,6})(${Durations.pattern})`,
  "i",
)

/** The same words announce a pause of seconds and a lockout of hours. */
const longestRateLimit = Duration.minutes(5)

export const classify = (text: string): Fault | undefined => {
  const reason = table.find(([, pattern]) => pattern.test(text))?.[0]
  if (reason === undefined) return undefined
  const wait = Option.flatMap(Option.fromNullable(reset.exec(text)?.[1]), Durations.parse)
  if (Option.isNone(wait) || !isPending(reason)) return { reason }
  return {
    reason: reason === "rate_limited" && Duration.greaterThan(wait.value, longestRateLimit) ? "quota" : reason,
    retryAfterSeconds: Math.ceil(
      Duration.toSeconds(Duration.clamp(wait.value, { minimum: "1 second", maximum: "52 weeks" })),
    ),
  }
}
