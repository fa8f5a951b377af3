// How Claude Code works with tools: on a lane's account, in a permission mode, and in a session.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { asArray, asObject, asString, type JsonObject, parseObject } from "../../core/LooseJson.js"
import type { Reader } from "../define/Event.js"
import * as EventParser from "../define/EventParser.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Access, Site } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import { type AccountSetup, type Allow, type WithTools, Work } from "../WithTools.js"
import { cli } from "./Facts.js"
import * as Output from "./Output.js"
import * as SignIn from "./SignIn.js"

// The account

/** The variables besides the keys that can choose a sign-in, or carry a credential. */
const otherSignIns = [...cli.cloudSwitches, ...SignIn.unsupportedVariables]

/** Claude Code lets the `env` of each of these override the environment. */
const settingsFiles = (site: Site): ReadonlyArray<string> => [
  ...Object.values(SignIn.userFiles(site)),
  Path.join(site.host.cwd, ".claude/settings.json"),
  Path.join(site.host.cwd, ".claude/settings.local.json"),
]

/** The name of a setting that would take Claude Code to another account or server than `env`. */
const findRival = (settings: JsonObject, env: Access["env"]): string | undefined => {
  if (settings.apiKeyHelper) return "apiKeyHelper"
  const fromSettings = asObject(settings.env)
  return [...cli.keys, ...otherSignIns, "ANTHROPIC_BASE_URL"].find(
    (name) => name in fromSettings && String(fromSettings[name]) !== (env[name] ?? ""),
  )
}

/** A variable can name the folder of a login, but not its file. */
const pointAtLogin = ({ settings: { token_file } }: Site, env: Access["env"]): AccountSetup => {
  const variable = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
  if (token_file === undefined) return { env }
  const path = cli.relocation.file
  if (Path.basename(token_file) === path) {
    return { env: { ...env, [variable]: Path.dirname(token_file) } }
  }
  return { env, overlay: { variable, login: { path, target: token_file } } }
}

const account: WithTools["account"] = (site, access, found) => {
  const { base_url } = site.settings
  const configured = Variables.configured(site)
  // The user's own headers may hold the key of their gateway.
  const headers = Login.namesCredential(SignIn.login, site) ? ["ANTHROPIC_CUSTOM_HEADERS"] : []
  const env = {
    ...Record.fromIterableWith([...otherSignIns, ...headers], (name) => [name, configured[name]]),
    ...access.env,
    ...(base_url !== undefined && { ANTHROPIC_BASE_URL: base_url }),
  }

  const wanted = { ...site.host.env, ...configured, ...env }
  for (const file of settingsFiles(site)) {
    const rival = findRival(parseObject(found.texts?.get(file) ?? "") ?? {}, wanted)
    if (rival !== undefined) return UserSettings.overrides(`${rival} in ${file}`, cli.relocation)
  }
  return Either.right(pointAtLogin(site, env))
}

// The task

const modes: Readonly<Record<Allow, string>> = {
  read: "dontAsk",
  edit: "acceptEdits",
  all: "bypassPermissions",
}

const ask: WithTools["ask"] = ({ prompt, model, allow, session }, folder) => {
  const log = Path.join(folder, "debug.log")
  return {
    args: [
      ...Output.streamingArgs,
      `--debug-file=${log}`,
      `--permission-mode=${modes[allow]}`,
      ...(model === undefined ? [] : [`--model=${model}`]),
      ...(session === undefined ? [] : [`--resume=${session}`]),
    ],
    stdin: Prompts.escapeSlashCommand(prompt),
    follow: { log },
    env: {
      DISABLE_AUTOUPDATER: "1",
      // Some versions refuse to start inside another Claude Code, which is a usual supervisor.
      CLAUDECODE: undefined,
      // We tell a pause from a lockout by whether Claude Code retries.
      CLAUDE_CODE_MAX_RETRIES: undefined,
    },
  }
}

/** A withheld response spoils a lone answer, but a task can go on without it. */
const read: Reader = (line, question) =>
  Output.read(line, question).filter((event) => event._tag !== "Failed" || event.text !== "")

const toCall = (block: JsonObject): Work => {
  const { command, file_path, pattern, url, description } = asObject(block.input)
  const subject = asString(command ?? file_path ?? pattern ?? url ?? description)
  return Work.ToolCalled({ id: asString(block.id), tool: asString(block.name), subject })
}

const toDenial = ({ tool_use_id, tool_name }: JsonObject): Work => {
  const tool = asString(tool_name)
  return Work.ToolDenied({ id: asString(tool_use_id), tool, edits: /^Write$|Edit$/.test(tool) })
}

/** Older versions list the denials only in the result. */
const readWork: WithTools["readWork"] = ({ source, text }) => {
  const event = (source === "stdout" && parseObject(text)) || {}
  if (event.subtype === "init") return [Work.Session({ id: asString(event.session_id) })]
  if (event.subtype === "permission_denied") return [toDenial(event)]
  if (event.type === "result") return asArray(event.permission_denials).map(asObject).map(toDenial)
  const blocks = event.type === "assistant" ? asArray(asObject(event.message).content) : []
  const calls = blocks.map(asObject).filter(({ type }) => type === "tool_use")
  return calls.map(toCall)
}

export const withTools: WithTools = {
  filesToRead: settingsFiles,
  account,
  ask,
  parser: (task) => EventParser.create(task, { read, mendsSilently: false, allowsTools: true }),
  readWork,
}
