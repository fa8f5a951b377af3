// A script that Node loads before Gemini CLI, for three faults that no setting of its mends.

export const file = "flush.cjs"

/** It echoes the prompt on stdout and exits without waiting for the pipe, which loses the answer behind a long one. */
const flushStdout = "process.stdout._handle?.setBlocking?.(true)"

/**
 * With no tools it still sends one Tool that declares nothing, and Google refuses that with a 400. A key and a login
 * use different HTTP clients, so the entry is dropped where both build their request's body.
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
 * It checks its login before it shows any sign of life, and waits for ever on a network that drops packets. The line
 * goes to the descriptor, because it holds back what is written to `process.stderr` during its start-up.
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

export const script = `${flushStdout}\n${dropEmptyTool}${limitSignIn}`
