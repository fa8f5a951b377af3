// A plugin that OpenCode loads for us. OpenCode prints nothing while it waits to retry, and its log
// has neither the server's status nor the wait, so the plugin reports both. It also refuses the
// tools that a run may not use. The gate bundles this file, so it must not import Effect.
import * as Path from "node:path"
import { pathToFileURL } from "node:url"
import { asArray, type JsonObject, parseObject } from "../../core/LooseJson.js"
import type { User } from "../../core/Places.js"

export interface Options {
  /** The file to which it reports, with the time before each line. The default is stdout. */
  readonly log?: string
  /** The only tools that may run. If it is empty, MCP servers and instructions are taken away too. */
  readonly tools?: ReadonlyArray<string> | undefined
  /** The answer to a subagent that asks for a permission. */
  readonly answer?: "once" | "reject"
  /** The caller has named no model, so the run must not fall back to a free one. */
  readonly needsSignIn?: boolean
}

/** The `type` of the events that the plugin adds to OpenCode's own. */
export const eventType = "lanekeeper"

/** The error of a tool call that the plugin has refused. */
export const refusal = "This tool is not allowed in this run."

/** The error of a task that would have gone to a free model which nobody has named. */
export const noSignIn = "No provider is signed in."

const optionsVariable = "OPENCODE_LANEKEEPER"

/**
 * - The options are taken out of the environment, so that an OpenCode which a tool starts has none.
 * - A server's error may quote a key that OpenCode has read from a file, where we cannot see it. So
 *   the request's credentials are masked in that error.
 * - Older releases leave a subagent's request for a permission unanswered, and wait for ever.
 */
const script = `
import { appendFileSync } from "node:fs"

const options = JSON.parse(process.env.${optionsVariable} ?? "null")
delete process.env.${optionsVariable}

const report = (event, fields) => {
  const line = JSON.stringify({ type: "${eventType}", event, ...fields }) + "\\n"
  if (options.log) appendFileSync(options.log, new Date().toISOString() + " " + line)
  else process.stdout.write(line)
}

const credentialsIn = (headers) =>
  [...new Headers(headers)]
    .filter(([name]) => /key|token|secret|auth|cookie/.test(name))
    .map(([, value]) => value.split(" ").at(-1))
    .filter((value) => value.length >= 8)

let refused
if (options) {
  for (const [name, value] of Object.entries(options.restore)) {
    if (value === null) delete process.env[name]
    else process.env[name] = value
  }
  const send = globalThis.fetch
  const sendAndNote = async (input, init) => {
    if (init?.method !== "POST") return send(input, init)
    refused = undefined
    const response = await send(input, init)
    if (response.ok) return response
    const { status, statusText, headers } = response
    const said = await response.clone().text().catch(() => "")
    const body = credentialsIn(init.headers).reduce((text, key) => text.replaceAll(key, "[redacted]"), said)
    const asked = headers.has("retry-after") || headers.has("retry-after-ms")
    refused = { status, asked, body: body.slice(0, 2000) }
    return body === said ? response : new Response(body, { status, statusText, headers })
  }
  globalThis.fetch = Object.assign(sendAndNote, send)
}

let namesModel = false
const unanswered = new Map()

const hooksOf = (client) => ({
  config: async (config) => {
    if (options.tools?.length === 0) Object.assign(config, { mcp: {}, instructions: [], share: "disabled" })
    namesModel = [config, ...Object.values(config.agent ?? {})].some(({ model }) => model?.startsWith("opencode/"))
    report("loaded", { plugins: config.plugin.length })
  },
  "chat.params": async ({ model, provider }) => {
    if (options.needsSignIn && !namesModel && provider.options.apiKey === "public") {
      report("signed_out")
      throw new Error("${noSignIn}")
    }
    report("model", { model: model.providerID + "/" + model.id })
  },
  "tool.execute.before": async ({ tool, callID }, { args }) => {
    const isRefused = options.tools?.includes(tool) === false
    const patched = /^\\*\\*\\* \\w+ File: (.*)/m.exec(args?.patchText ?? "")?.[1]
    const subject = String(args?.command ?? args?.filePath ?? args?.pattern ?? patched ?? "")
    if (!options.log) report("tool", { tool, callID, subject, isRefused })
    if (isRefused) throw new Error("${refusal}")
  },
  event: async ({ event: { type, properties } }) => {
    if (type === "session.error") report("error", { error: properties.error })
    if (type === "permission.replied") clearTimeout(unanswered.get(properties.requestID))
    if (type === "permission.asked" && options.answer) {
      const path = { id: properties.sessionID, permissionID: properties.id }
      const reply = () => client.postSessionIdPermissionsPermissionId({ path, body: { response: options.answer } })
      unanswered.set(properties.id, setTimeout(reply, 1000))
    }
    if (type !== "session.status" || properties.status.type !== "retry") return
    const { attempt, message, next } = properties.status
    report("retry", { attempt, message, waitMillis: next - Date.now(), ...refused })
  },
})

export const Lanekeeper = async ({ client }) => (options ? hooksOf(client) : {})
`

/**
 * Before it loads any plugin, OpenCode waits for an npm install of its own, which would take more
 * than a minute to fail where the registry cannot be reached. The plugin puts these back.
 */
const impatientNpm = { npm_config_fetch_retries: "0", npm_config_fetch_timeout: "5000" }

export interface Setup {
  readonly env: User["env"]
  /** The contents of files, by their names in the folder. */
  readonly files: Readonly<Record<string, string>>
}

/**
 * Adds the plugin and `settings` to the OpenCode that `env` would start. It gives nothing if the user
 * has taken both of the variables that could carry them, with settings that are not plain JSON.
 */
export const setUp = (
  folder: string,
  env: User["env"],
  options: Options,
  settings: JsonObject = {},
): Setup => {
  const [scriptFile, settingsFile] = ["lanekeeper.js", "lanekeeper.json"]
  const url = pathToFileURL(Path.join(folder, scriptFile)).href
  const restore = Object.fromEntries(
    Object.keys(impatientNpm).map((name) => [name, env[name] ?? null]),
  )
  const common = { ...impatientNpm, [optionsVariable]: JSON.stringify({ ...options, restore }) }
  if (!env.OPENCODE_CONFIG) {
    return {
      env: { ...common, OPENCODE_CONFIG: Path.join(folder, settingsFile) },
      files: {
        [scriptFile]: script,
        [settingsFile]: JSON.stringify({ ...settings, plugin: [url] }),
      },
    }
  }

  const own = parseObject(env.OPENCODE_CONFIG_CONTENT || "{}")
  if (own === undefined) return { env: {}, files: {} }
  const content = JSON.stringify({ ...settings, ...own, plugin: [...asArray(own.plugin), url] })
  return { env: { ...common, OPENCODE_CONFIG_CONTENT: content }, files: { [scriptFile]: script } }
}
