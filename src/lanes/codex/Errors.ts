// How Codex words and marks its errors. A healthy run prints errors too, and only the last is final.
import { asObject, asString, type JsonObject } from "../../core/LooseJson.js"
import type { ErrorFacts, Report, Words } from "../ErrorFacts.js"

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

const readEvent = (event: JsonObject): ReadonlyArray<Report> | undefined => {
  const item = asObject(event.item)
  switch (event.type) {
    case "turn.started":
      return [{ kind: "said", text: "" }]
    case "item.completed":
      return item.type === "agent_message" ? [{ kind: "said", text: asString(item.text) }] : []
    case "error":
      // Gemini CLI's error has the same type, and a severity.
      if ("severity" in event) return undefined
      return [{ kind: "error", error: { text: asString(event.message) } }]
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
    openings: [/unexpected status \d{3} /, /exceeded retry limit/],
    retries: [/Reconnecting\.\.\. /],
    label: /ERROR: /,
    stepHeadings: [/(?:codex|thinking|exec|user)$/],
    // The number of tokens may have a line of its own.
    closings: [/tokens used/, /[\d,]+$/],
  },
}
