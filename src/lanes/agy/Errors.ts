// How agy words and marks its errors.
import { asObject, asString, type JsonObject } from "../../core/LooseJson.js"
import type { ErrorFacts, Report, Words } from "../ErrorFacts.js"

const messages: Words = {
  credits_depleted: [/Your AI credits balance is too low to continue/],
  account_ineligible: [
    /Account ineligible/,
    /Your current account is not eligible for Antigravity/,
  ],
  model_invalid: [/invalid model selection/],
  auth_required: [
    /[Aa]uthentication (?:expired|failed or timed out)/,
    /authentication required(?=\. Run )/,
  ],
  quota: [/Individual quota reached/],
}

const codes: Words = {
  model_invalid: [
    /not recognized as a known model/,
    /plan model not specified|neither PlanModel nor RequestedModel specified/,
  ],
  auth_required: [/please log back in/],
}

const readResult = (result: JsonObject): ReadonlyArray<Report> => {
  // A timeout or an interruption can come as SUCCESS, with a partial answer.
  const ending = asString(result.finished_reason)
  if (result.status === "SUCCESS" && ending === "") {
    const text = asString(result.response) || JSON.stringify(result.structured_output ?? undefined)
    return [{ kind: "said", text: text ?? "" }, { kind: "finished" }]
  }
  const text = asString(result.error) || `${asString(result.status)} ${ending}`.trim()
  return [{ kind: "failed", error: { text } }]
}

/** `--output-format json` prints the result alone, without the event around it. */
const readEvent = (event: JsonObject): ReadonlyArray<Report> | undefined => {
  if (event.event === "result") return readResult(asObject(event.result))
  const isResult = ["conversation_id", "status", "response"].every((key) => key in event)
  return isResult ? readResult(event) : undefined
}

export const errors: ErrorFacts = {
  messages,
  codes,
  forms: {
    readEvent,
    openings: [
      /AGY_ERROR: /,
      /CLI error: /,
      /Eligibility check failed/,
      /[A-Z_]{4,30} \(code \d{1,3}\): /,
    ],
    label: /error: /,
  },
}
