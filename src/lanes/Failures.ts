// The one table of failure texts. Give it only a program's own error lines: a model can quote any of these.
// Shared with the gate, so free of Effect.
import type { Fault } from "./Fault.js"
import * as Programs from "./Programs.js"
import * as RetryTime from "./RetryTime.js"

const anyOf = (...patterns: ReadonlyArray<RegExp>) =>
  new RegExp(patterns.map(({ source }) => source).join("|"), "i")

const status = (codes: string) =>
  new RegExp(
    String.raw`(?:\b(?:code|HTTP(?:/[\d.]{1,3})?|status|API Error|rejected)|_code|_status|\bhttp_)\W{0,3}(?:${codes})\b`,
  )

/** wsl.exe prints UTF-16. Read as UTF-8 it has a NUL after each letter, which some readers turn into a space. */
const utf16 = (words: string) => new RegExp([...words.replaceAll(" ", "")].join(String.raw`[\0 ]*`))

const noDistribution = anyOf(
  ...[
    "WSL_E_DISTRO_NOT_FOUND",
    "WSL_E_DEFAULT_DISTRO_NOT_FOUND",
    "WSL_E_WSL_OPTIONAL_COMPONENT_REQUIRED",
  ].map(utf16),
  ...["no distribution with the supplied name", "has no installed distributions"].map(utf16),
  utf16("Subsystem for Linux is not installed"),
  /WSL distr(?:o|ibution) (?:was )?not found/,
  /ディストリ(?:ビューション)?(?:が見つかりません|[はが]ありません)/,
)

/** The missing runtime is WSL or its distribution, which has repair steps of its own. */
export const isAboutWsl = (text: string): boolean => noDistribution.test(text)

// The first match decides, so a specific cause stands before the status code that carries it.
const table: ReadonlyArray<readonly [Fault["reason"], RegExp]> = [
  [
    "runtime_missing",
    anyOf(
      noDistribution,
      /\benv: .{1,40}: No such file/,
      /error while loading shared libraries/,
      /GLIBC_[\d.]{1,12}\W? not found/,
      /Missing optional dependency @openai\/codex/,
      /native binary not installed/,
      /\bmise ERROR |\bVolta error: |\bNo version is set for command /,
    ),
  ],
  ["spawn_failed", /\bspawn(?:Sync)? \S.{0,200}? E(?:ACCES|PERM|INVAL)\b/],
  [
    "credits_depleted",
    anyOf(
      /credits? balance is too low/,
      /credits are depleted|out of credits/,
      /insufficient[ _](?:balance|credits|quota)/,
      /quota exceeded\. Check your plan and billing/,
      /\bbilling_error\b|\b402 Payment Required/,
      status("402"),
    ),
  ],
  [
    "account_ineligible",
    anyOf(
      /\bnot eligible for\b|\baccount ineligible\b|\bIneligibleTierError\b/,
      /client is no longer supported for/,
      /location is not supported|unsupported_country_region_territory|region, or territory not supported/,
      /verify your account/,
      /organization has been disabled/,
      /to use Codex with your ChatGPT plan, upgrade/,
    ),
  ],
  [
    "model_invalid",
    anyOf(
      /invalid model selection|not recognized as a known model|issue with the selected model/,
      /\bmodel_not_found\b|\bModelNotFoundError\b|\bmodel not (?:found|exist)/,
      /\bmodels?[ /]\S{1,100} (?:does not exist|(?:is |was )?not found)/,
      /model is not supported when using/,
    ),
  ],
  [
    "auth_required",
    anyOf(
      /\bUNAUTHENTICATED\b|\binvalid_grant\b|\bauthentication_(?:failed|error)\b/,
      /invalid authentication credentials|authentication expired|failed to authenticate\./,
      /\bAPI_KEY_INVALID\b|API key (?:not valid|expired)|(?:invalid|incorrect)[ _](?:x-)?api[ _-]key/,
      /please (?:sign in|log back in|log out and sign in|run \/login|set an Auth method)/,
      /access token could not be refreshed|OAuth (?:access )?token (?:has expired|(?:has been )?revoked)/,
      /Manual authorization is required|Not logged in\. Run `codex login`|OAuth session expired/,
      /Could not load (?:AWS |Google Cloud |the default )?credentials|When using Vertex AI, you must specify/,
      /must specify the GEMINI_API_KEY|Missing environment variable: `\w{1,40}_API_KEY/,
      /\b401 Unauthorized|unauthorized \(401\)/,
      // A healthy agy logs these words too, in the middle of a line.
      /^\s{0,9}(?:error: )?not logged in\.?\s{0,9}$/,
      status("401"),
    ),
  ],
  [
    "quota",
    anyOf(
      /quota (?:reached|exhausted)|exhausted your (?:\w+ )?quota|\bQUOTA_EXHAUSTED\b|\bTerminalQuotaError\b/,
      /usage[ _]limit|you['’]ve hit your (?:[\w-]{1,20} )?limit|(?:hour|session|weekly) limit reached/,
    ),
  ],
  [
    "capacity",
    anyOf(
      /no capacity available|\bMODEL_CAPACITY_EXHAUSTED\b|model is (?:at capacity|overloaded)|\boverloaded_error\b/,
      /experiencing high (?:traffic|demand)/,
    ),
  ],
  [
    "rate_limited",
    anyOf(
      /exhausted your capacity|resource(?:_| has been )?exhausted|exceeded your current quota/,
      /(?<![\w/-])rate[ _-]?limit(?:s|ed|ing|_error|_exceeded|Exceeded|Error)?(?![\w/-]|\.\w)/,
      /too many requests/,
      status("429"),
    ),
  ],
  [
    "network",
    anyOf(
      /network (?:issue|error|is unreachable)|waiting for network/,
      /\bdial tcp\b|no such host|\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|NETUNREACH|AI_AGAIN)\b/,
      /connection (?:refused|reset|timed out|failed|error)|unable to connect to API/,
      /fetch failed|error sending request|stream disconnected before completion|request timed out/,
      /workspace routing discovery (?:failed|timed out)/,
      /i\/o timeout|TLS handshake|deadline exceeded|context canceled/,
      /(?::|unexpected) EOF\b/,
    ),
  ],
  [
    "capacity",
    anyOf(/service is currently unavailable|\bserver_error\b/, status(String.raw`5\d\d`)),
  ],
]

// How sh, bash, zsh, timeout, cmd and PowerShell say it, in English and Japanese.
const notFound = new RegExp(
  [
    String.raw`command not found: ([\w.-]{1,64})`,
    String.raw`(?<![\w.-])([\w.-]{1,64})['’]?(?:: (?:command not found(?!:)|not found|コマンドが見つかりません)| is not recognized as| は、(?:内部コマンド|コマンドレット))`,
    String.raw`(?:sh: (?:line \d{1,6}: )?|failed to run command ['‘])(?:\S{0,200}/)?([\w.-]{1,64})['’]?: No such file`,
  ].join("|"),
  "g",
)

const unspawned = /\bspawn(?:Sync)? (?:\S.{0,200}?[\\/])??([\w.-]{1,64}) ENOENT\b/

/** The program that Node says it cannot start, or the lane's that a shell cannot find. Other commands are no lane's fault. */
export const missingProgram = (
  text: string,
  others: ReadonlyArray<string> = [],
): string | undefined => {
  // Most text has none of these, and is spared the two slow patterns.
  if (!/not found|not recognized|No such file|ENOENT|コマンド/.test(text)) return undefined
  const bare = (name: string | undefined) => name?.replace(/\.(?:exe|cmd)$/, "")
  const names = Array.from(text.matchAll(notFound), ([, a, b, c]) => bare(a ?? b ?? c))
  const lanes = [...Programs.all.map(({ program }) => program), ...others]
  return bare(unspawned.exec(text)?.[1]) ?? lanes.find((program) => names.includes(program))
}

export interface Context extends RetryTime.Moment {
  /** The programs of lanes besides the agent CLIs that we know. */
  readonly programs?: ReadonlyArray<string> | undefined
}

const passes: ReadonlyArray<Fault["reason"]> = ["quota", "rate_limited", "capacity", "network"]

/** The same words announce a pause of seconds and a lockout of hours. */
const longestRateLimitSeconds = 300

/** A fault with the wait that the server asked for, if it is one that waiting mends. */
export const withWait = (reason: Fault["reason"], retryAfterSeconds: number | undefined): Fault => {
  if (retryAfterSeconds === undefined || !passes.includes(reason)) return { reason }
  const lockedOut = reason === "rate_limited" && retryAfterSeconds > longestRateLimitSeconds
  return { reason: lockedOut ? "quota" : reason, retryAfterSeconds }
}

/** No cause is named further into a line than this, and patterns stay fast. */
export const opening = (text: string): string => text.slice(0, 2000)

export const classify = (text: string, context: Context = {}): Fault | undefined => {
  if (missingProgram(text, context.programs) !== undefined) return { reason: "runtime_missing" }
  const reason = table.find(([, pattern]) => pattern.test(text))?.[0]
  return (
    reason &&
    withWait(reason, passes.includes(reason) ? RetryTime.secondsIn(text, context) : undefined)
  )
}
