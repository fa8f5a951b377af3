// How Codex words and marks its errors. A healthy run prints errors too, and only the last is final.
import { asObject, asString, type JsonObject } from "../../core/LooseJson.js"
import type { ErrorFacts, Report, RetryLog, Words } from "../ErrorFacts.js"

const messages: Words = {
  runtime_missing: [/Missing optional dependency @openai\/codex\S{0,30}/],
  untrusted_folder: [/Not inside a trusted directory/],
  spend_cap: [
    /You hit your spend cap [\w ]{1,50}/,
    /Your API \w{1,20} has reached its spend limit/,
  ],
  credits_depleted: [
    /Quota exceeded\. Check your plan and billing details/,
    /Your workspace is out of credits/,
  ],
  account_ineligible: [/To use Codex with your ChatGPT plan, upgrade/],
  context_too_long: [
    /Codex ran out of room in the model['’]s context window/,
    /Input exceeds the maximum length of/,
  ],
  refused: [
    /Invalid prompt(?=: )/,
    /This (?:request|content) (?:has been|was) (?:flagged for possible|blocked due to)/,
  ],
  auth_required: [
    /Your access token could not be refreshed[\w ]{0,80}/,
    /Not logged in\. Run `codex login`/,
    /(?:ChatGPT|API key) login is required, but/,
    /Missing environment variable: `\w{1,40}_API_KEY`/,
  ],
  capacity: [
    /Selected model is at capacity/,
    /\b[\w-]{1,30} capacity (?:is )?unavailable/,
    /We['’]re currently experiencing high demand/,
  ],
  quota: [/You(?:['’]ve| have) hit your usage limit(?: for [\w. -]{1,60}?)?(?=$|\.(?: |$))/],
  network: [/stream disconnected before completion/, /Error while reading the server response/],
}

const codes: Words = {
  model_invalid: [/model is not supported when using/],
  auth_required: [/please log out and sign in/],
  network: [/workspace routing discovery (?:failed|timed out)/],
}

/**
 * Codex goes on without a WebSocket when a proxy or a firewall refuses one, so only a 401 there
 * says anything about the lane.
 */
export const withoutSocketRefusal = (message: string): string =>
  /\burl: wss?:/.test(message) && !message.includes("status 401") ? "Reconnecting..." : message

const readError = (text: string): Report => {
  const attempt = /^Reconnecting\.\.\. (\d*)/.exec(text)?.[1]
  if (attempt === undefined) return { kind: "error", error: { text } }
  const error = { text: withoutSocketRefusal(text) }
  return { kind: "error", error, attempt: Number(attempt) || 1 }
}

/** Only this module's log says why Codex retries, and how long the server asked it to wait. */
export const retryLogFilter = "error,codex_core::responses_retry=warn"

const retryLog: RetryLog = {
  enable: ({ args, env }) =>
    args.includes("--json") || env.RUST_LOG ? {} : { env: { RUST_LOG: retryLogFilter } },
  read: (message) => {
    if (!message.startsWith("WARN codex_core::responses_retry: ")) return undefined
    // The log does not say whether a 403 was about a WebSocket.
    const status = /(?:http_status_code=|unexpected status )(?!403)(\d{3})/.exec(message)?.[1]
    const attempt = /\bretries=(\d+)/.exec(message)?.[1] ?? 1
    return {
      error: { text: `Reconnecting... (status ${status ?? "none"})` },
      attempt: Number(attempt),
    }
  },
  toolHeading: /^(?:exec|apply patch|mcp: .*)$/m,
}

const readEvent = (event: JsonObject): ReadonlyArray<Report> | undefined => {
  const item = asObject(event.item)
  switch (event.type) {
    case "turn.started":
      return [{ kind: "said", text: "" }]
    case "item.completed":
      return item.type === "agent_message" ? [{ kind: "said", text: asString(item.text) }] : []
    case "error":
      // Other CLIs' errors have the same type, with a severity or without a message.
      if ("severity" in event || !("message" in event)) return undefined
      return [readError(asString(event.message))]
    case "turn.failed":
      return [{ kind: "failed", error: { text: asString(asObject(event.error).message) } }]
    case "turn.completed":
      return [{ kind: "finished" }]
    default:
      return undefined
  }
}

export const errors: ErrorFacts = {
  messages,
  codes,
  modelLimits: [/usage limit for .{1,60} Switch to another model/],
  forms: {
    readEvent,
    retryLog,
    openings: [/unexpected status \d{3} /, /exceeded retry limit/],
    retries: [/Reconnecting\.\.\. /],
    label: /ERROR: /,
    stepHeadings: [/(?:codex|thinking|exec|user)$/],
    // The number of tokens may have a line of its own.
    closings: [/tokens used/, /[\d,]+$/],
  },
}
