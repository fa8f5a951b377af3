// What Gemini CLI's output means. It tells of its retries on stderr alone, and can exit 0 after an error.
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { Event, ofJson, type Reader } from "../define/Event.js"
import { toolRan } from "../Fault.js"
import * as Preload from "./Preload.js"

const { maybe } = Decode

const Failure = Schema.Struct({ type: maybe(Schema.String), message: maybe(Schema.String) })

const Result = Schema.Struct({
  type: Schema.Literal("result"),
  status: Schema.String,
  error: maybe(Failure),
  stats: maybe(Schema.Struct({ input_tokens: Schema.Number, output_tokens: Schema.Number })),
})

const Printed = Schema.Union(
  Schema.Struct({ type: Schema.Literal("init", "tool_use") }),
  Schema.Struct({ type: Schema.Literal("message"), role: Schema.String, content: Schema.String }),
  Schema.Struct({ type: Schema.Literal("tool_result"), error: maybe(Failure) }),
  Schema.Struct({
    type: Schema.Literal("error"),
    severity: maybe(Schema.String),
    message: Schema.String,
  }),
  Result,
)

const ofResult = ({ status, error, stats }: typeof Result.Type): ReadonlyArray<Event> => {
  if (status === "success") return [Event.Finished({ usage: stats })]
  // Its reply to our own SIGTERM.
  return error?.type === "FatalCancellationError"
    ? []
    : [Event.Failed({ text: error?.message ?? "" })]
}

const ofStdout = ofJson(Printed, ["message", "tool_result"], (event) => {
  switch (event.type) {
    case "init":
      return [Event.Started()]
    case "message":
      return event.role === "assistant" ? [Event.Said({ text: event.content, more: true })] : []
    case "tool_use":
      return [Event.ToolCalled()]
    case "tool_result":
      return [
        event.error?.type === "tool_not_registered"
          ? Event.ToolRefused()
          : Event.Breached({ fault: toolRan }),
      ]
    case "error": {
      const otherwise = event.message.includes("empty response") ? "empty_output" : undefined
      return event.severity === "warning" ? [] : [Event.Failed({ text: event.message, otherwise })]
    }
    case "result":
      return ofResult(event)
  }
})

/** It does not print its own pauses: 5 s, doubled each time up to 30 s, each up to 30% off. */
const backoff = (attempt: number) => Math.min(5000 * 2 ** (attempt - 1), 30_000)

// The first four come at every start. The last holds the model's words.
const noise =
  /^(?:Warning: |Ripgrep is not|\[STARTUP\]|Loaded cached credentials|Error executing tool )/

const ofStderr = (text: string): ReadonlyArray<Event> => {
  if (text === Preload.signInTimedOut) return [Event.Failed({ text, otherwise: "network" })]
  const attempt = /^Attempt (\d{1,3}) failed/.exec(text)?.[1]
  // The server's text has lines of its own, so this may stand on a later one.
  const delay = /Retrying after (\d{1,12})ms/.exec(text)?.[1]
  const asked = /^Suggested retry after ([\d.]{1,12})s/.exec(text)?.[1]
  const events: Array<Event> = []
  if (delay !== undefined)
    events.push(Event.Pausing({ millis: Number(asked) * 1000 || Number(delay), asked: true }))
  if (attempt !== undefined && text.includes("Retrying with backoff")) {
    events.push(Event.Pausing({ millis: backoff(Number(attempt)), asked: false }))
  }
  if (attempt !== undefined) events.push(Event.Retrying({ text, otherwise: "rate_limited" }))
  return events.length > 0 || noise.test(text) ? events : [Event.Remarked({ text })]
}

/** How Google's token endpoint and its client library word a login that is refused. */
const refused =
  /\b(?:invalid|unauth|access_denied|deleted_client|disabled_client|admin_policy|org_internal|revoked)|no (?:refresh|access)|status code 40[01]/i

/** Whatever kept it from checking its login, it asks on stderr for a new one. */
const ofLog = (text: string): ReadonlyArray<Event> => {
  const why = /^\[\S+\] \[DEBUG\] Cached credentials are not valid: (.*)/.exec(text)?.[1]
  if (why === undefined) return []
  return why.startsWith("request to ") || !refused.test(why) ? [Event.RefreshUnreachable()] : []
}

export const read: Reader = ({ source, text }, question) => {
  if (source === "stdout") return ofStdout(text, question)
  return source === "log" ? ofLog(text) : ofStderr(text)
}
