// How Gemini CLI works with tools: on a lane's account, in an approval mode, and in a session.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { asObject, asString, type JsonObject, parseObject } from "../../core/LooseJson.js"
import * as EventParser from "../define/EventParser.js"
import * as OwnHomes from "../define/OwnHomes.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Site } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import { type Allow, type WithTools, Work } from "../WithTools.js"
import * as Output from "./Output.js"
import * as Preload from "./Preload.js"
import * as SignIn from "./SignIn.js"

// The account

const layout: OwnHomes.Layout = { stored: SignIn.stored, settingsFile: ".gemini/settings.json" }

const projectSettings = ({ host }: Site): string => Path.join(host.cwd, layout.settingsFile)

/** These variables hold another credential, or lead Gemini CLI to one. */
const otherSignIns = [
  "GOOGLE_API_KEY",
  "GOOGLE_CLOUD_ACCESS_TOKEN",
  "GOOGLE_GENAI_USE_GCA",
  "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
]

const authOf = (settings: JsonObject): JsonObject => asObject(asObject(settings.security).auth)

const withSelectedType = (settings: JsonObject, selectedType: string | undefined): string => {
  const auth = { ...authOf(settings), selectedType }
  return JSON.stringify({ ...settings, security: { ...asObject(settings.security), auth } })
}

const account: WithTools["account"] = (site, access, found) =>
  Either.gen(function* () {
    const read = (path: string) => UserSettings.readWhole(found, path, SignIn.parseSettings)
    const selectedType = access.settings?.selectedType
    const home = OwnHomes.choose(layout, site, found)
    const settings = yield* read(home.settingsPath)

    const projectFile = projectSettings(site)
    const project = site.host.cwd === site.host.home ? {} : yield* read(projectFile)
    if ((authOf(project).selectedType ?? selectedType) !== selectedType) {
      return yield* UserSettings.overrides(`selectedType in ${projectFile}`)
    }

    const configured = Variables.configured(site)
    const env = {
      // A `.env` file would fill in a variable that is missing, but not one that is empty.
      ...Record.fromIterableWith(otherSignIns, (name) => [name, configured[name] ?? ""]),
      ...access.env,
      ...SignIn.serverVariables(site),
    }
    const isSelected = authOf(settings).selectedType === selectedType
    const changed = isSelected ? undefined : withSelectedType(settings, selectedType)
    return OwnHomes.setUp(home, { ...access, env }, changed)
  })

// The task

const modes: Readonly<Record<Allow, string>> = { read: "default", edit: "auto_edit", all: "yolo" }

const ask: WithTools["ask"] = ({ prompt, model, allow, session, site }, folder) => {
  const log = Path.join(folder, "debug.log")
  const nodeOptions = Variables.withLaneEnv(site).NODE_OPTIONS
  return {
    args: [
      "--output-format=stream-json",
      // Gemini CLI does nothing in a folder that it does not trust, and the caller chose this one.
      "--skip-trust",
      `--approval-mode=${modes[allow]}`,
      ...(model === undefined ? [] : [`--model=${model}`]),
      ...(session === undefined ? [] : [`--resume=${session}`]),
    ],
    stdin: Prompts.escapeSlashCommand(prompt),
    follow: { log },
    files: { [Preload.file]: Preload.scriptForTask(nodeOptions) },
    env: {
      GEMINI_CLI_NO_RELAUNCH: "true",
      NO_BROWSER: "true",
      GEMINI_DEBUG_LOG_FILE: log,
      NODE_OPTIONS: Preload.nodeOptions(folder, nodeOptions),
    },
  }
}

/** A tool that the mode does not allow is not offered, so a call to it finds no such tool. */
const withheldTools = ["write_file", "replace", "run_shell_command", "web_fetch"]

const readWork: WithTools["readWork"] = ({ source, text }) => {
  const event = (source === "stdout" && parseObject(text)) || {}
  const id = asString(event.tool_id)
  if (event.type === "init") return [Work.Session({ id: asString(event.session_id) })]
  if (event.type === "tool_use") {
    const { command, file_path, dir_path, pattern } = asObject(event.parameters)
    const subject = asString(command ?? file_path ?? pattern ?? dir_path)
    return [Work.ToolCalled({ id, tool: asString(event.tool_name), subject })]
  }
  // A result has no name of its tool, but its id begins with that.
  const tool = id.replace(/(?:__|[-_]\d).*/, "")
  const error = event.type === "tool_result" ? asObject(event.error).type : undefined
  const isWithheld = error === "tool_not_registered" && withheldTools.includes(tool)
  if (!isWithheld && error !== "policy_violation") return []
  return [Work.ToolDenied({ id, tool, edits: tool === "write_file" || tool === "replace" })]
}

export const withTools: WithTools = {
  filesToRead: (site) => [...OwnHomes.settingsPaths(layout, site), projectSettings(site)],
  account,
  ask,
  parser: (task) =>
    EventParser.create(task, { read: Output.read, mendsSilently: true, allowsTools: true }),
  readWork,
}
