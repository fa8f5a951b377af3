// How OpenCode works with tools: on a lane's account, within a level of permission, and in a session.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { asObject, asString, parseObject } from "../../core/LooseJson.js"
import { Event, type Reader } from "../define/Event.js"
import * as EventParser from "../define/EventParser.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Site } from "../Lane.js"
import * as SignInCommand from "../SignInCommand.js"
import * as Variables from "../Variables.js"
import { type AccountSetup, type Allow, type WithTools, Work } from "../WithTools.js"
import { cli } from "./Facts.js"
import * as Output from "./Output.js"
import * as Plugin from "./Plugin.js"
import * as Settings from "./Settings.js"
import * as SignIn from "./SignIn.js"

// The account

const projectSettings = ({ host }: Site): ReadonlyArray<string> =>
  [host.cwd, Path.join(host.cwd, ".opencode")].flatMap(Settings.filesIn)

/** The login lies in the folder of all programs' data, so the user's other files are linked in. */
const loginOverlay = (site: Site): AccountSetup["overlay"] => {
  const { token_file, ...settings } = site.settings
  if (token_file === undefined) return undefined
  const { variable, file } = cli.relocation
  const usualLogin = Login.pathOf(SignIn.stored, { ...site, settings })
  if (usualLogin === token_file) return undefined
  const base = SignInCommand.folderFor(cli.relocation, usualLogin)
  return { variable, base, login: { path: file, target: token_file } }
}

const account: WithTools["account"] = (site, access, found) =>
  Either.gen(function* () {
    const { provider = "" } = SignIn.chosenIn(access)
    const usesLogin = access.store === "token_file"
    const settings = yield* Settings.read(site, found, [
      ...Settings.files(site),
      ...projectSettings(site),
    ])
    if (usesLogin && Settings.keyIn(settings, provider) !== "")
      return yield* UserSettings.overrides(`The apiKey of ${provider} in your OpenCode settings`)

    const own = parseObject(Variables.withLaneEnv(site).OPENCODE_CONFIG_CONTENT || "{}")
    if (own === undefined) return yield* UserSettings.overrides("OPENCODE_CONFIG_CONTENT")
    const content = Settings.merge(own, SignIn.providerSettings(site, access))
    const env = {
      ...access.env,
      OPENCODE_CONFIG_CONTENT: JSON.stringify(content),
      // This variable takes the place of the stored logins.
      OPENCODE_AUTH_CONTENT: usesLogin ? undefined : "{}",
    }
    return { env, overlay: loginOverlay(site) }
  })

// The task

/** With a title, OpenCode spends no request on making one up. */
export const runArgs = (model: string | undefined): ReadonlyArray<string> => [
  "run",
  "--format=json",
  "--title=lanekeeper",
  ...(model === undefined ? [] : [`--model=${model}`]),
]

const editingTools = ["edit", "write", "apply_patch"]
const readingTools = ["read", "glob", "grep", "lsp", "skill", "task", "todowrite", "invalid"]

/** OpenCode allows every tool by default, and has no modes, so the plugin holds it to these. */
const toolsByLevel: Readonly<Record<Allow, ReadonlyArray<string> | undefined>> = {
  read: readingTools,
  edit: [...readingTools, ...editingTools],
  all: undefined,
}

/**
 * In a run, OpenCode refuses whatever it would ask about. These rules serve if the plugin is not
 * loaded, and an agent's own rules outrank them. `*_*` is meant for the tools of MCP servers. It also
 * fits `external_directory`, which the user may have allowed, so it is left out beside the plugin.
 */
const permissionsToAsk = (allow: Allow, hasPlugin: boolean): ReadonlyArray<string> => {
  if (allow === "all") return []
  const edits = allow === "read" ? ["edit"] : []
  return [...edits, "bash", "webfetch", "websearch", ...(hasPlugin ? [] : ["*_*"])]
}

const ask: WithTools["ask"] = ({ prompt, model, allow, session, site }, folder) => {
  const env = Variables.withLaneEnv(site)
  // Without this setting, the first refusal would end the turn.
  const settings = { experimental: { continue_loop_on_deny: true } }
  const options: Plugin.Options = {
    tools: toolsByLevel[allow],
    answer: allow === "all" ? "once" : "reject",
    needsSignIn: model === undefined,
  }
  const plugin = Plugin.setUp(folder, env, options, settings)
  const hasPlugin = !env.OPENCODE_PURE && !Record.isEmptyReadonlyRecord(plugin.files)
  const asks = Record.fromIterableWith(permissionsToAsk(allow, hasPlugin), (name) => [name, "ask"])
  return {
    args: [
      ...runArgs(model),
      ...(allow === "all" ? ["--auto"] : []),
      ...(session === undefined ? [] : [`--session=${session}`]),
    ],
    stdin: prompt,
    follow: {},
    files: plugin.files,
    env: {
      ...plugin.env,
      OPENCODE_PERMISSION: JSON.stringify({
        ...parseObject(env.OPENCODE_PERMISSION ?? ""),
        ...asks,
      }),
      PWD: site.host.cwd,
    },
  }
}

const deniedByRule = /^The user (?:rejected permission|has specified a rule)/

/** OpenCode reports a call only when it has ended, and the plugin when it begins. */
const readWork: WithTools["readWork"] = ({ source, text }) => {
  const event = (source === "stdout" && parseObject(text)) || {}
  if (event.type === "step_start") return [Work.Session({ id: asString(event.sessionID) })]
  const isOfPlugin = event.type === Plugin.eventType && event.event === "tool"
  if (!isOfPlugin && event.type !== "tool_use") return []

  const call = isOfPlugin ? event : asObject(event.part)
  const [id, tool] = [asString(call.callID), asString(call.tool)]
  // OpenCode gives this name to a call of a tool that does not exist.
  if (tool === "invalid") return []
  const isDenied =
    call.isRefused === true || deniedByRule.test(asString(asObject(call.state).error))
  return [
    Work.ToolCalled({ id, tool, subject: asString(call.subject) }),
    ...(isDenied ? [Work.ToolDenied({ id, tool, edits: editingTools.includes(tool) })] : []),
  ]
}

/** A task may run without the plugin, if the user has turned plugins off. */
const read: Reader = (line, question) => {
  const events = Output.read(line, question)
  return events.some(Event.$is("StepStarted")) ? [Event.Started(), ...events] : events
}

export const withTools: WithTools = {
  filesToRead: projectSettings,
  account,
  ask,
  parser: (task) => EventParser.create(task, { read, mendsSilently: false, allowsTools: true }),
  readWork,
}
