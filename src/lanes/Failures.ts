// Says which fault an error text names. This file has the texts of servers, networks, shells and
// systems, and each lane's `Facts.ts` adds those that only its CLI prints. Classify only a
// program's own error lines, because a model can quote any of these texts.
// The gate bundles this file, so it must not import Effect.
import * as Reasons from "../core/Reasons.js"
import type { Fault } from "./Fault.js"
import * as Programs from "./Programs.js"
import * as RetryTime from "./RetryTime.js"

const anyOf = (patterns: ReadonlyArray<RegExp>): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join("|"), "i")

const httpStatus = (codes: string): RegExp =>
  new RegExp(
    String.raw`(?:\b(?:code|HTTP(?:/[\d.]{1,3})?|status|API Error|rejected)|_code|_status|\bhttp_)\W{0,3}(?:${codes})\b`,
  )

/**
 * wsl.exe prints UTF-16. When that is read as UTF-8, a NUL follows each letter, and some readers
 * turn the NUL into a space.
 */
const utf16 = (words: string): RegExp => {
  const letters = Array.from(words.replaceAll(" ", ""))
  return new RegExp(letters.join(String.raw`[\0 ]*`))
}

const wslMissing = anyOf([
  utf16("WSL_E_DISTRO_NOT_FOUND"),
  utf16("WSL_E_DEFAULT_DISTRO_NOT_FOUND"),
  utf16("WSL_E_WSL_OPTIONAL_COMPONENT_REQUIRED"),
  utf16("no distribution with the supplied name"),
  utf16("has no installed distributions"),
  utf16("Subsystem for Linux is not installed"),
  /WSL distr(?:o|ibution) (?:was )?not found/,
  /ディストリ(?:ビューション)?(?:が見つかりません|[はが]ありません)/,
])

/** Whether the missing runtime is WSL or its distribution, which have their own repair steps. */
export const isAboutWsl = (text: string): boolean => wslMissing.test(text)

/**
 * The texts of each reason that any CLI may print. The first match decides, so a specific cause
 * stands before the status code that carries it.
 */
const commonTexts = {
  runtime_missing: [
    wslMissing,
    /\benv: .{1,40}: No such file/,
    /error while loading shared libraries/,
    /GLIBC_[\d.]{1,12}\W? not found/,
    /\bmise ERROR |\bVolta error: |\bNo version is set for command /,
  ],
  spawn_failed: [/\bspawn(?:Sync)? \S.{0,200}? E(?:ACCES|PERM|INVAL)\b/],
  credits_depleted: [
    /credits? balance is too low/,
    /credits are depleted|out of credits/,
    /insufficient[ _](?:balance|credits|quota)/,
    /\bbilling_error\b|\b402 Payment Required/,
    httpStatus("402"),
  ],
  account_ineligible: [
    /\bnot eligible for\b/,
    /location is not supported/,
    /unsupported_country_region_territory|region, or territory not supported/,
    /verify your account/,
    /organization has been disabled/,
  ],
  model_invalid: [
    /\bmodel_not_found\b|\bmodel not (?:found|exist)/,
    /\bmodels?[ /]\S{1,100} (?:does not exist|(?:is |was )?not found)/,
  ],
  auth_required: [
    /\bUNAUTHENTICATED\b|\binvalid_grant\b|\bauthentication_(?:failed|error)\b/,
    /invalid authentication credentials/,
    /\bAPI_KEY_INVALID\b|API key (?:not valid|expired)/,
    /(?:invalid|incorrect)[ _](?:x-)?api[ _-]key/,
    /please sign in/,
    /Could not load (?:AWS |Google Cloud |the default )?credentials/,
    /\b401 Unauthorized|unauthorized \(401\)/,
    // These words must be the whole line, because a healthy CLI can log them in the middle of one.
    /^\s{0,9}(?:error: )?not logged in\.?\s{0,9}$/,
    httpStatus("401"),
  ],
  quota: [
    /quota (?:reached|exhausted)|exhausted your (?:\w+ )?quota|\bQUOTA_EXHAUSTED\b/,
    /usage[ _]limit|you['’]ve hit your (?:[\w-]{1,20} )?limit/,
  ],
  capacity: [
    /no capacity available|\bMODEL_CAPACITY_EXHAUSTED\b/,
    /model is overloaded|\boverloaded_error\b/,
    /experiencing high (?:traffic|demand)/,
  ],
  rate_limited: [
    /exhausted your capacity|resource(?:_| has been )?exhausted|exceeded your current quota/,
    /(?<![\w/-])rate[ _-]?limit(?:s|ed|ing|_error|_exceeded|Exceeded|Error)?(?![\w/-]|\.\w)/,
    /too many requests/,
    httpStatus("429"),
  ],
  network: [
    /network (?:issue|error|is unreachable)|waiting for network/,
    /\bdial tcp\b|no such host/,
    /\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|NETUNREACH|AI_AGAIN)\b/,
    /connection (?:refused|reset|timed out|failed|error)/,
    /fetch failed|error sending request|request timed out/,
    /i\/o timeout|TLS handshake|deadline exceeded|context canceled/,
    /(?::|unexpected) EOF\b/,
  ],
} satisfies Partial<Record<Fault["reason"], ReadonlyArray<RegExp>>>

/** The reasons that a text can name. */
export type TextReason = keyof typeof commonTexts

interface Row {
  readonly reason: TextReason
  readonly pattern: RegExp
}

const withLaneTexts = (reason: TextReason): Row => {
  const laneTexts = Programs.allFacts.flatMap((facts) => facts.failureTexts?.[reason] ?? [])
  return { reason, pattern: anyOf([...commonTexts[reason], ...laneTexts]) }
}

const isTextReason = (word: string): word is TextReason => word in commonTexts

/** An error of a server that nothing else explains counts as a lack of capacity. */
const serverError = anyOf([
  /service is currently unavailable|\bserver_error\b/,
  httpStatus(String.raw`5\d\d`),
])

const table: ReadonlyArray<Row> = [
  ...Object.keys(commonTexts).filter(isTextReason).map(withLaneTexts),
  { reason: "capacity", pattern: serverError },
]

/**
 * How sh, bash, zsh, timeout, cmd and PowerShell say that a command is missing, in English and in
 * Japanese. Each of the three forms captures the command's name.
 */
const shellNotFound = new RegExp(
  [
    String.raw`command not found: ([\w.-]{1,64})`,
    String.raw`(?<![\w.-])([\w.-]{1,64})['’]?(?:: (?:command not found(?!:)|not found|コマンドが見つかりません)| is not recognized as| は、(?:内部コマンド|コマンドレット))`,
    String.raw`(?:sh: (?:line \d{1,6}: )?|failed to run command ['‘])(?:\S{0,200}/)?([\w.-]{1,64})['’]?: No such file`,
  ].join("|"),
  "g",
)

const spawnNotFound = /\bspawn(?:Sync)? (?:\S.{0,200}?[\\/])??([\w.-]{1,64}) ENOENT\b/

const withoutExtension = (name: string | undefined): string | undefined =>
  name?.replace(/\.(?:exe|cmd)$/, "")

/**
 * The program that Node says it cannot start, or the lane's program that a shell cannot find. Any
 * other command that a shell cannot find is not a lane's fault.
 */
export const missingProgram = (
  text: string,
  otherPrograms: ReadonlyArray<string> = [],
): string | undefined => {
  // Most texts have none of these words, which spares them the two slow patterns.
  if (!/not found|not recognized|No such file|ENOENT|コマンド/.test(text)) return undefined

  const notSpawned = withoutExtension(spawnNotFound.exec(text)?.[1])
  if (notSpawned !== undefined) return notSpawned

  const notFound = Array.from(text.matchAll(shellNotFound), (match) =>
    withoutExtension(match[1] ?? match[2] ?? match[3]),
  )
  return [...Programs.names, ...otherPrograms].find((program) => notFound.includes(program))
}

export interface Context extends RetryTime.Moment {
  /** The programs of any lanes besides the built-in agent CLIs. */
  readonly programs?: ReadonlyArray<string> | undefined
}

const serverSetsWait: Readonly<Record<Reasons.Of<"Pending">, boolean>> = {
  quota: true,
  rate_limited: true,
  capacity: true,
  network: true,
  keyring_timeout: false,
  concurrency: false,
}

const canHaveWait = (reason: Fault["reason"]): boolean =>
  Reasons.isOf("Pending")(reason) && serverSetsWait[reason]

/** Servers use the same words for a pause of seconds and for a lockout of hours. */
const longestRateLimitSeconds = 300

/** A fault with the wait that the server asked for, if waiting can mend such a fault. */
export const withWait = (reason: Fault["reason"], retryAfterSeconds: number | undefined): Fault => {
  if (retryAfterSeconds === undefined || !canHaveWait(reason)) return { reason }
  const isLockout = reason === "rate_limited" && retryAfterSeconds > longestRateLimitSeconds
  return { reason: isLockout ? "quota" : reason, retryAfterSeconds }
}

/** Cuts a line short so that the patterns stay fast. No program names a cause later than this. */
export const truncate = (text: string): string => text.slice(0, 2000)

/** The fault that an error text names, if it names one. */
export const classify = (text: string, context: Context = {}): Fault | undefined => {
  if (missingProgram(text, context.programs) !== undefined) return { reason: "runtime_missing" }
  const row = table.find(({ pattern }) => pattern.test(text))
  if (row === undefined) return undefined
  const wait = canHaveWait(row.reason) ? RetryTime.secondsIn(text, context) : undefined
  return withWait(row.reason, wait)
}
