// How Claude Code words and marks its errors. It prints them on stdout, in place of the answer.
import { asArray, asObject, asString, type JsonObject } from "../../core/LooseJson.js"
import type { ErrorFacts, OwnError, Report, RetryLog, Words } from "../ErrorFacts.js"

const messages: Words = {
  runtime_missing: [/claude native binary not installed/],
  as_root: [/--[\w-]{1,40} cannot be used with root\/sudo privileges/],
  managed_settings: [/You cannot [^.]{1,60} when an enterprise MCP config is present/],
  refused_to_start: [/\[ACTION REQUIRED\] /, /Proxy settings must be a complete URL/],
  version_refused: [
    /It looks like your version of Claude Code \S{1,20} needs an update/,
    /Claude Code \S{1,20} is (?:older than the minimum|newer than the maximum) version/,
  ],
  spend_cap: [
    /You['’]ve (?:hit|reached) your [\w'’ -]{0,30}(?:spend|credit) limit/,
    /You['’]ve hit your usage limit · contact your admin/,
    /You['’]re out of (?:extra usage|usage credits)/,
    /(?:Your org(?:anization)?|The organization you['’]re using) is out of usage(?: credits)?/,
    /Your group['’]s usage limit is set to \$0/,
  ],
  credits_depleted: [
    /Credit balance is too low/,
    /\b[A-Z]\w{2,9} [\d.]{1,4} requires usage credits/,
  ],
  account_disabled: [
    /Your \w{1,30} belongs to a disabled organization/,
    /Your organization has disabled [\w ]{1,60}/,
    /Your usage allocation has been disabled by your admin/,
    /This service is disabled for your org/,
    /Your account is on hold/,
  ],
  account_ineligible: [
    /Your seat type doesn['’]t include (?:extra )?usage(?: credits)?/,
    /Your (?:account|organization) does not have access to Claude/,
    /Auto mode is unavailable for your plan/,
  ],
  context_too_long: [/Prompt is too long/, /Request too large/, /(?:Image was|PDF) too large/],
  model_invalid: [
    /There['’]s an issue with the selected model/,
    /The model \S{1,100} is not available on your \w+ deployment/,
    /Claude \w{1,20} is not available with the Claude \w+ plan/,
  ],
  auth_required: [
    /Not logged in(?= ·)/,
    /Invalid (?:API key|auth token)(?= ·)/,
    /OAuth (?:access )?(?:token|session) (?:has expired|expired|revoked)/,
    /Your apiKeyHelper script is failing/,
    /(?:Anthropic profile login|AWS credentials) expired/,
    /Authentication error(?= ·)/,
    /Your authentication token belongs to organization/,
    /Unable to verify organization for the current authentication token/,
  ],
  capacity: [/\b[A-Z]\w{2,9} is experiencing high load/],
  quota: [
    // Codex and a model both go on after "limit", and Claude Code does only in these ways.
    /You['’]ve (?:hit|reached) your [\w'’ .-]{0,40}(?<![Rr]ate )(?:limit|budget)(?=$| [·∙]|\. Switch |\..{0,80} \/[a-z])/,
    /You['’]ve hit your (?:usage |session |weekly )?limit(?=\.$)/,
    /Claude (?:AI )?usage limit reached/,
    /(?:[A-Z]\w{2,9} weekly|\d-hour|Session|Weekly|Usage) limit reached/,
    /(?:Limit|Spending cap) reached(?=(?: [·∙])? resets )/,
  ],
  network: [/Request timed out/, /Unable to connect to (?:API|Anthropic services)/],
}

const codes: Words = {
  managed_settings: [/\bmanaged_settings_(?:invalid|not_delivered)\b/],
  tls_failed: [/\btls_(?:untrusted_ca|cert_\w+)\b/],
  version_refused: [/\bcli_version_too_old\b/],
  cli_too_old: [/\bclaude_code_version_too_old\b/],
  credits_depleted: [/usage credits (?:are )?required|extra usage is required/],
  account_disabled: [/\b(?:org_disabled_credential|oauth_org_not_allowed|account_on_hold)\b/],
  context_too_long: [/\b(?:message_over_context_limit|blocking_limit|autocompact_thrashing)\b/],
  refused: [
    /\b(?:refusal_stop|dlp_request_denied|safety_monitor_blocked)\b/,
    /safeguards flagged this message|can['’]t help with this\. Start a new session/,
  ],
  truncated: [
    /\bmax_(?:output_)?tokens_stop\b|exceeded the \d+ output token max|reached its context window/,
  ],
  auth_required: [/\b(?:no_credential|token_revoked|cloud_credential_error)\b/],
  quota: [/would exceed your account['’]s rate limit/],
  network: [
    /\b(?:connection_failed|request_timeout|stream_idle_timeout)\b/,
    /connection (?:to the API was )?lost|reach the API server/,
  ],
}

/** The codes of an error that an `assistant` event or a result reports. */
export const codesOf = (event: JsonObject): string => {
  const limit = asObject(asObject(event.api_error_params).rate_limit_info)
  const status = event.api_error_status ?? event.error_status
  const stop = asString(event.stop_reason)
  const words = [
    status && `status ${status}`,
    event.error,
    event.api_error,
    event.terminal_reason,
    event.startup_failure_reason,
    stop && `${stop}_stop`,
    limit.rateLimitType,
    limit.resetsAt && `resetsAt ${limit.resetsAt}`,
  ]
  return words.flatMap((word) => (asString(word) === "" ? [] : [`(${word})`])).join(" ")
}

/** The error in a result, if it has one. Even a failed run's result has the subtype `success`. */
export const errorOfResult = (result: JsonObject): OwnError | undefined => {
  const codes = codesOf(result)
  const subtype = asString(result.subtype)
  if (result.is_error === true || subtype.startsWith("error")) {
    const errors = asArray(result.errors).map(asString).join("\n")
    return { text: asString(result.result) || errors || subtype, codes }
  }
  // The result's text is the model's here, so the codes stand in its place.
  const endedEarly = /\((?:aborted_\w+|max_tokens_stop|refusal_stop)\)/.test(codes)
  return endedEarly ? { text: codes } : undefined
}

const readResult = (result: JsonObject): ReadonlyArray<Report> => {
  const error = errorOfResult(result)
  if (error !== undefined) return [{ kind: "failed", error }]
  const text = asString(result.result) || JSON.stringify(result.structured_output ?? undefined)
  return [{ kind: "said", text: text ?? "" }, { kind: "finished" }]
}

/** A longer pause is one that the server asked for. */
const longestOwnPauseMillis = 40_000

const readEvent = (event: JsonObject): ReadonlyArray<Report> | undefined => {
  // Gemini CLI's result has the same type, and neither of these fields.
  const isResult = event.type === "result" && ("is_error" in event || "subtype" in event)
  if (isResult) return readResult(event)
  if (event.type === "system" && event.subtype === "api_retry") {
    const pause = `retryDelayMs: ${Math.round(Number(event.retry_delay_ms))}`
    const isLong = Number(event.retry_delay_ms) > longestOwnPauseMillis
    const error = { text: `API Error: ${codesOf(event)}`, codes: isLong ? pause : undefined }
    return [{ kind: "error", error, attempt: Number(event.attempt ?? 1) }]
  }
  if (event.type !== "assistant") return undefined
  // An error of a subagent's is not the run's.
  if (event.error === undefined || event.parent_tool_use_id) return []
  const [block] = asArray(asObject(event.message).content)
  const text = asString(asObject(block).text)
  return [{ kind: "error", error: { text, codes: codesOf(event) } }]
}

/** Claude Code gets past any other status by changing its model or its request, or exits. */
const retryLog: RetryLog = {
  enable: ({ args }, file) => {
    const isPrinting = args.includes("-p") || args.includes("--print")
    const hasOwnLog = args.some((word) => /^(?:--debug|-d$)/.test(word))
    return isPrinting && !hasOwnLog ? { args: [`--debug-file=${file}`] } : {}
  },
  read: (message) => {
    const [, attempt, attempts, text] =
      /^\[ERROR\] "?API error \(attempt (\d+)\/(\d+)\): (?:401|429|5\d\d) (.*)/.exec(message) ?? []
    if (text === undefined || attempt === attempts) return undefined
    return { error: { text: `API Error: ${text}` }, attempt: Number(attempt) }
  },
}

export const errors: ErrorFacts = {
  messages,
  codes,
  modelLimits: [
    /\b(?:Opus|Sonnet|Haiku|Fable)(?: [\d.]{1,4})? (?:weekly )?limit\b/,
    /limit\. Switch to another model|\bseven_day_(?:opus|sonnet)\b/,
  ],
  forms: {
    readEvent,
    retryLog,
    openings: [/API Error(?::| \(| \d{3}\b)/, /Failed to authenticate[.:]/],
    // Its errors have no label. Their advice follows a raised dot, or names a slash command.
    label: /(?=[A-Z].{3,300}(?: · \S| \/[a-z-]{3,20}(?:[ .,]|$)))/,
  },
}
