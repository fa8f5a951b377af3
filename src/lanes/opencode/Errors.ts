// How OpenCode words and marks its errors. Most of the words are its providers', which it passes on.
import * as Path from "node:path"
import { asObject, asString, type JsonObject, parseObject } from "../../core/LooseJson.js"
import type { ErrorFacts, OwnError, Report, RetryLog, Words } from "../ErrorFacts.js"
import * as Plugin from "./Plugin.js"

const messages: Words = {
  auth_required: [/Token refresh failed: 40[01]/, /Authentication Fails(?=[, ])/],
  quota: [/Free usage exceeded/],
  network: [/Cannot connect to API/, /Token refresh failed: 5\d\d/],
}

const codes: Words = {
  context_too_long: [/\bContextOverflowError\b/],
  truncated: [/\bMessageOutputLengthError\b/],
  refused: [/\bContentFilterError\b/],
  auth_required: [/\bProviderAuthError\b/, /API key is missing\. Pass it/],
  quota: [/\b(?:Free|Go)UsageLimitError\b/],
  capacity: [/Provider is overloaded/],
}

const withStatus = (status: unknown, ...parts: ReadonlyArray<unknown>): string =>
  [typeof status === "number" ? `(status ${status})` : "", ...parts.map(asString)].join("\n")

/** The error of an `error` event. */
export const errorOf = ({ name, data }: JsonObject): OwnError => {
  const { message, statusCode, responseBody } = asObject(data)
  return {
    text: asString(message) || asString(name),
    codes: withStatus(statusCode, name, responseBody),
    otherwise: statusCode === 404 ? "model_invalid" : undefined,
  }
}

/** The error of the plugin's `retry` event. */
export const retriedError = ({
  message,
  status,
  body,
  asked,
  waitMillis,
}: JsonObject): OwnError => {
  const wait = asked ? `retry-after: ${Math.ceil(Number(waitMillis) / 1000)}` : ""
  return { text: asString(message), codes: withStatus(status, wait, body) }
}

const retryLog: RetryLog = {
  enable: ({ args, env }, log) => {
    if (!args.includes("run") || args.includes("--pure") || env.OPENCODE_PURE) return {}
    const folder = Path.dirname(log)
    const setup = Plugin.setUp(folder, env, { log })
    const files = Object.entries(setup.files).map(([name, text]) => [Path.join(folder, name), text])
    return { env: setup.env, files: Object.fromEntries(files) }
  },
  read: (message) => {
    const event = parseObject(message)
    if (event?.event !== "retry") return undefined
    return { error: retriedError(event), attempt: Number(event.attempt) }
  },
}

const readEvent = (event: JsonObject): ReadonlyArray<Report> | undefined => {
  if (!("sessionID" in event)) return undefined
  const part = asObject(event.part)
  switch (event.type) {
    case "step_start":
      return [{ kind: "said", text: "" }]
    case "text":
      return [{ kind: "said", text: asString(part.text), more: true }]
    case "step_finish":
      return part.reason === "stop" ? [{ kind: "finished" }] : []
    case "error": {
      const error = asObject(event.error)
      // OpenCode goes on after this one, with a summary of the conversation.
      const kind = error.name === "ContextOverflowError" ? "error" : "failed"
      return [{ kind, error: errorOf(error) }]
    }
    default:
      return []
  }
}

export const errors: ErrorFacts = {
  messages,
  codes,
  forms: { readEvent, retryLog, openings: [], label: /Error: /, toolHeadings: [/\$ /] },
}
