// How Codex works with tools: on a lane's account, in a sandbox mode, and in a session.
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { parse as parseToml, stringify as toToml } from "smol-toml"
import { asArray, asObject, asString, type JsonObject, parseObject } from "../../core/LooseJson.js"
import type { Line } from "../../core/ProcessSpec.js"
import type { Reader } from "../define/Event.js"
import * as EventParser from "../define/EventParser.js"
import * as OwnHomes from "../define/OwnHomes.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Access, Site } from "../Lane.js"
import * as Variables from "../Variables.js"
import { type Allow, type WithTools, Work } from "../WithTools.js"
import { retryLogFilter } from "./Errors.js"
import * as Output from "./Output.js"
import * as Profile from "./Profile.js"
import * as SignIn from "./SignIn.js"

// The account

const layout: OwnHomes.Layout = { stored: SignIn.stored, settingsFile: "config.toml" }

/** Whether the settings choose a provider that would not be given the lane's credential. */
const choosesOtherProvider = (site: Site, config: JsonObject): boolean => {
  const name = asString(config.model_provider) || "openai"
  const provider = asObject(asObject(config.model_providers)[name])
  const hasLaneKey = asString(provider.env_key) in Variables.configured(site)
  const hasOwnKey = Boolean(provider.env_key || provider.experimental_bearer_token)
  return name !== "openai" && !hasLaneKey && (hasOwnKey || !provider.requires_openai_auth)
}

/** The settings that must differ from the user's. A value of `undefined` removes one. */
const changesTo = (config: JsonObject, site: Site, access: Access): JsonObject => {
  const { base_url } = site.settings
  const keepsLoginElsewhere = (config.cli_auth_credentials_store ?? "file") !== "file"
  const gateway = base_url && Profile.gateway(base_url)
  return {
    ...(choosesOtherProvider(site, config) && { model_provider: "openai" }),
    ...(access.store === "token_file" &&
      keepsLoginElsewhere && { cli_auth_credentials_store: "file" }),
    // Codex deletes a login that these rule out.
    ...Record.map(
      Record.filter(config, (_, key) => /^forced_(?:login|chatgpt)_/.test(key)),
      () => undefined,
    ),
    ...(gateway && {
      ...gateway,
      model_providers: { ...asObject(config.model_providers), ...gateway.model_providers },
    }),
  }
}

const account: WithTools["account"] = (site, access, found) =>
  Either.gen(function* () {
    const home = OwnHomes.choose(layout, site, found)
    const config = yield* UserSettings.readWhole(found, home.settingsPath, parseToml)
    const changes = changesTo(config, site, access)
    const changed = Record.isEmptyRecord(changes) ? undefined : toToml({ ...config, ...changes })
    const setup = OwnHomes.setUp(home, access, changed)
    if (setup.overlay === undefined) return setup

    // SQLite keeps a journal beside each database, which would not work through a link.
    const { CODEX_SQLITE_HOME = home.folder } = Variables.withLaneEnv(site)
    const lasting = { sharedFolders: ["sessions", "archived_sessions", "skills"] }
    return { env: { ...setup.env, CODEX_SQLITE_HOME }, overlay: { ...setup.overlay, lasting } }
  })

// The task

const sandboxes: Readonly<Record<Allow, string>> = {
  read: "read-only",
  edit: "workspace-write",
  all: "danger-full-access",
}

/** Only these log lines show a command that the sandbox has stopped. They quote no text. */
const toolLog = "codex_otel.trace_safe"

const isToolLog = ({ source, text }: Line): boolean =>
  source === "stderr" && text.includes(` ${toolLog}: `)

const ask: WithTools["ask"] = ({ prompt, model, allow, session, site }) => ({
  args: [
    "exec",
    "--json",
    "--skip-git-repo-check",
    `--sandbox=${sandboxes[allow]}`,
    // Otherwise a reviewing model may approve what the sandbox forbids.
    '--config=approval_policy="never"',
    ...(model === undefined ? [] : [`--model=${model}`]),
    ...(session === undefined ? [] : ["resume", session]),
    "-",
  ],
  stdin: prompt,
  follow: {},
  env: { RUST_LOG: `${site.host.env.RUST_LOG || retryLogFilter},${toolLog}=info` },
})

const notTools = ["agent_message", "reasoning", "todo_list", "error"]

const readItem = (item: JsonObject): ReadonlyArray<Work> => {
  const [id, tool] = [asString(item.id), asString(item.type)]
  if (notTools.includes(tool)) return []
  const paths = asArray(item.changes).map((change) => asString(asObject(change).path))
  const subject = asString(item.command ?? item.tool ?? item.query) || paths.join(", ")
  const call = Work.ToolCalled({ id, tool, subject })
  return item.status === "declined" ? [call, Work.ToolDenied({ id, tool, edits: false })] : [call]
}

/** A command that the sandbox stops leaves no item, although it may have changed files by then. */
const readSandboxOutcome = (line: string): ReadonlyArray<Work> => {
  const id = /event\.name="codex\.sandbox_outcome" .*?call_id=(\S+) outcome=denied\b/.exec(
    line,
  )?.[1]
  if (id === undefined) return []
  const tool = "command_execution"
  return [
    Work.ToolCalled({ id, tool, subject: "" }),
    Work.ToolDenied({ tool, edits: false, hasRun: true }),
  ]
}

/** A call that Codex refuses leaves no item, and shows only in its log. */
const readRefusal = (line: string): ReadonlyArray<Work> => {
  const error = /^\S+ +ERROR codex_core::tools::router: error=(.*)/.exec(line)?.[1] ?? ""
  if (!/\brejected\b|\bapproval (?:policy|request)/i.test(error)) return []
  const edits = error.startsWith("patch ")
  return [Work.ToolDenied({ tool: edits ? "file_change" : "command_execution", edits })]
}

const readWork: WithTools["readWork"] = (line) => {
  const { source, text } = line
  if (source !== "stdout") return isToolLog(line) ? readSandboxOutcome(text) : readRefusal(text)
  const event = parseObject(text) ?? {}
  if (event.type === "thread.started") return [Work.Session({ id: asString(event.thread_id) })]
  return asString(event.type).startsWith("item.") ? readItem(asObject(event.item)) : []
}

const read: Reader = (line, question) => (isToolLog(line) ? [] : Output.read(line, question))

export const withTools: WithTools = {
  filesToRead: (site) => OwnHomes.settingsPaths(layout, site),
  account,
  ask,
  parser: (task) => EventParser.create(task, { read, mendsSilently: true, allowsTools: true }),
  readWork,
}
