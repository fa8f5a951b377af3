// How Gemini CLI words and marks its errors. It ends with a block on stderr that has the error's
// class and status, and may report the server's text again as JSON.
import { asObject, asString, type JsonObject } from "../../core/LooseJson.js"
import {
  type ErrorFacts,
  errorOfText,
  type OwnError,
  type Report,
  type Words,
} from "../ErrorFacts.js"

const messages: Words = {
  untrusted_folder: [/Gemini CLI is not running in a trusted directory/],
  managed_settings: [
    /\b[A-Z]\w{1,20}(?: \w{1,20})? is disabled by your administrator(?=\. To enable)/,
  ],
  key_leaked: [/Your API key was reported as leaked/],
  spend_cap: [/Your project has exceeded its [\w ]{0,20}spending cap/],
  credits_depleted: [/Your prepayment credits are depleted/],
  account_ineligible: [
    /This account requires setting the GOOGLE_CLOUD_PROJECT/,
    /Your current account is not eligible for Gemini/,
  ],
  context_too_long: [/Context window will overflow/],
  refused: [/The model response was blocked due to [\w /]{1,40}/],
  truncated: [/Model response was truncated because [\w ]{1,40}/],
  auth_required: [
    /Please set an Auth method/,
    /Manual authorization is required/,
    /When using (?:Gemini API|Vertex AI), you must specify/,
    /Authentication consent could not be obtained/,
    /The (?:enforced authentication type is|auth type \S{1,40} is enforced)/,
    /Invalid auth method selected/,
  ],
  quota: [/You have exhausted your (?:daily )?quota on this model/],
  rate_limited: [/You have exhausted your capacity on this model/],
}

const codes: Words = {
  account_ineligible: [
    /\b(?:IneligibleTier|ValidationRequired)Error\b/,
    /client is no longer supported for/,
  ],
  model_invalid: [/\bModelNotFoundError\b/, /requested entity was not found/],
  quota: [/\bTerminalQuotaError\b/],
}

/** The first line of the block, and the fields under it that say more than its text does. */
export const fatalBlock = {
  opening: /Error when talking to Gemini API/,
  field: / {2}(?:retryDelayMs|reason|status): /,
} as const

/** The error of an `error` event, or of the `error` field in a result. */
export const errorOf = ({ message, code }: JsonObject): OwnError => ({
  ...errorOfText(asString(message)),
  codes: typeof code === "number" ? `(status ${code})` : undefined,
})

/** `--output-format json` prints one document, which has no type. */
const readDocument = (document: JsonObject): ReadonlyArray<Report> | undefined => {
  if (!("session_id" in document || "stats" in document)) return undefined
  if (document.error) return [{ kind: "failed", error: errorOf(asObject(document.error)) }]
  if (!("response" in document)) return undefined
  return [{ kind: "said", text: asString(document.response) }, { kind: "finished" }]
}

const readEvent = (event: JsonObject): ReadonlyArray<Report> | undefined => {
  switch (event.type) {
    case undefined:
      return readDocument(event)
    case "message": {
      const isAnswer = event.role === "assistant"
      return [{ kind: "said", text: isAnswer ? asString(event.content) : "", more: isAnswer }]
    }
    case "error":
      if (!("severity" in event)) return undefined
      return event.severity === "warning" ? [] : [{ kind: "error", error: errorOf(event) }]
    case "result":
      if (!("status" in event)) return undefined
      if (event.status === "success") return [{ kind: "finished" }]
      return [{ kind: "failed", error: errorOf(asObject(event.error)) }]
    default:
      return undefined
  }
}

export const errors: ErrorFacts = {
  messages,
  codes,
  forms: {
    readEvent,
    openings: [
      fatalBlock.opening,
      /An unexpected critical error occurred/,
      /Error authenticating: /,
      /\[API Error: /,
      /(?:\w{1,20}Quota|IneligibleTier|ModelNotFound)Error: /,
    ],
    retries: [/Attempt \d+ failed(?: with status|\. Retrying|: )/],
    label: /\[ERROR\] /,
    details: [fatalBlock.field],
  },
}
