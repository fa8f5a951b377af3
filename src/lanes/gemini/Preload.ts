// A script that Node loads before Gemini CLI, to mend four defects that no setting avoids.
import * as Path from "node:path"

export const file = "flush.cjs"

/** The value of NODE_OPTIONS that loads the script from `folder`, after the user's own options. */
export const nodeOptions = (folder: string, userOptions = ""): string =>
  `${userOptions} --require ${JSON.stringify(Path.join(folder, file))}`

/**
 * Gemini CLI echoes the prompt on stdout and exits without waiting for the pipe to drain, so the
 * answer to a long prompt would be lost.
 */
const flushStdout = "process.stdout._handle?.setBlocking?.(true)"

/**
 * With no tools, Gemini CLI still sends one Tool that declares nothing, which Google refuses with a
 * 400. A key and a login use different HTTP clients, so the entry is dropped in `JSON.stringify`,
 * with which both build the body of their request.
 */
const dropEmptyTool = `
const isEmpty = (tool) => tool?.functionDeclarations?.length === 0 && Object.keys(tool).length === 1
const withoutEmptyTool = (body) => {
  if (Array.isArray(body?.request?.tools)) return { ...body, request: withoutEmptyTool(body.request) }
  if (!Array.isArray(body?.tools) || !body.tools.some(isEmpty)) return body
  const tools = body.tools.filter((tool) => !isEmpty(tool))
  return { ...body, tools: tools.length > 0 ? tools : undefined }
}
const { stringify } = JSON
JSON.stringify = (value, ...rest) => stringify(withoutEmptyTool(value), ...rest)
`

/** What the script prints on stderr when Google's sign-in server is silent. */
export const signInTimedOut = "The request to check the Google login timed out."

/**
 * Gemini CLI checks its login before it prints anything, and waits for ever on a network that drops
 * packets. The script writes straight to the descriptor, because Gemini CLI holds back whatever is
 * written to `process.stderr` during its start-up.
 */
const limitSignIn = `
const https = require("node:https")
const { request } = https
https.request = (...args) => {
  const sent = request(...args)
  if (sent.host !== "oauth2.googleapis.com") return sent
  const timer = setTimeout(() => require("node:fs").writeSync(2, "${signInTimedOut}\\n"), 15_000).unref()
  return sent.once("close", () => clearTimeout(timer)).once("response", () => clearTimeout(timer))
}
`

/** The type of the event that the script adds to Gemini CLI's own on stdout. */
export const finishEvent = "finish_reason"

/**
 * Gemini CLI reports a success for an answer that was cut short or filtered, and no output of its
 * says why a response ended. Both of its HTTP clients read each chunk with `JSON.parse`.
 */
const reportFinishReason = `
const { parse } = JSON
JSON.parse = (...args) => {
  const value = parse(...args)
  const chunk = value?.response ?? value
  const reason = chunk?.candidates?.[0]?.finishReason ?? chunk?.promptFeedback?.blockReason
  if (typeof reason === "string") {
    require("node:fs").writeSync(1, JSON.stringify({ type: "${finishEvent}", reason }) + "\\n")
  }
  return value
}
`

export const script: string = [flushStdout, dropEmptyTool, limitSignIn, reportFinishReason].join(
  "\n",
)

/** A task's tools may run Node too, so its script first puts the user's own options back. */
export const scriptForTask = (userOptions: string | undefined): string => {
  const restore =
    userOptions === undefined
      ? "delete process.env.NODE_OPTIONS"
      : `process.env.NODE_OPTIONS = ${JSON.stringify(userOptions)}`
  return `${restore}\n${script}`
}
