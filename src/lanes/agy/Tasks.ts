// How agy works with tools: on a lane's account, in a permission mode, and in a conversation.
import * as Either from "effect/Either"
import * as HashMap from "effect/HashMap"
import * as Durations from "../../core/Durations.js"
import { asArray, asObject, asString, type JsonObject, parseObject } from "../../core/LooseJson.js"
import * as VersionNumber from "../../core/VersionNumber.js"
import type { OutputParser, RunState } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import { type Allow, type Task, type WithTools, Work } from "../WithTools.js"
import { cli } from "./Facts.js"
import * as Judge from "./Judge.js"
import * as Layout from "./Layout.js"
import * as Output from "./Output.js"
import * as Profile from "./Profile.js"
import * as State from "./State.js"

/** agy finds its login under HOME, and no variable names another place. */
const account: WithTools["account"] = ({ host }, access) => {
  const { variable, file: path } = cli.relocation
  const env = { ...access.env, GEMINI_API_KEY: undefined, GOOGLE_API_KEY: undefined }
  const target = access.links[path]
  if (target === undefined) return Either.right({ env })
  return Either.right({ env, overlay: { variable, base: host.home, login: { path, target } } })
}

const modes: Readonly<Record<Allow, ReadonlyArray<string>>> = {
  read: ["--mode", "plan"],
  edit: ["--mode", "accept-edits"],
  all: ["--dangerously-skip-permissions"],
}

/** The plan mode only asks the model not to write, so deny rules are added where agy takes them. */
const denyArgs = ({ allow, version }: Task): ReadonlyArray<string> => {
  if (allow !== "read" || !VersionNumber.isAtLeast(version, "1.5.3")) return []
  return ["--settings", JSON.stringify({ permissions: { deny: ["write_file(*)", "command(*)"] } })]
}

const ask: WithTools["ask"] = (task, folder) => {
  const { prompt, model, allow, session, timeout, site } = task
  const { log } = Layout.inFolder(folder)
  return {
    args: [
      ...["--output-format", "stream-json", "--disable-slash-commands"],
      ...["--print-timeout", Durations.formatExactly(timeout), "--log-file", log],
      // Without this, some versions work in a scratch folder of their own and report a success.
      ...["--add-dir", site.host.cwd],
      ...modes[allow],
      ...denyArgs(task),
      ...(model === undefined ? [] : ["--model", model]),
      ...(session === undefined ? [] : ["--conversation", session]),
    ],
    stdin: prompt,
    follow: { log },
    env: { AGY_CLI_DISABLE_AUTO_UPDATE: "true" },
  }
}

/** A task has no Stop hook of ours, and no tool call counts against it. */
const runStateOf = (state: State.State): RunState => ({
  ...State.toRunState({ ...state, breach: undefined, tools: HashMap.empty() }, true),
  finished: state.result !== undefined,
})

const parser: WithTools["parser"] = ({ prompt }) => {
  const isEcho = Prompts.echoDetector(prompt, ["log", "stderr"])
  const parserAt = (state: State.State): OutputParser => ({
    feed: (line) => parserAt(isEcho(line) ? state : Output.onLine(state, line, true)),
    get runState() {
      return runStateOf(state)
    },
    get errorOutput() {
      return state.errorOutput.join("\n")
    },
    filesToRead: () => [],
    judge: (exit) => Judge.judgeTask(state, runStateOf(state), exit),
  })
  return parserAt(State.initial)
}

const editsFiles = (tool: string): boolean => /write|edit|replace/i.test(tool)

const readStep = (step: JsonObject): ReadonlyArray<Work> => {
  if (step.step_type !== "tool") return []
  const { parameters, error } = asObject(step.tool_info)
  const id = `${asString(step.conversation_id)}/${step.step_index}`
  const tool = asString(step.tool_name)
  const [subject] = Object.values(asObject(parameters))
  const call = Work.ToolCalled({ id, tool, subject: asString(subject) })
  if (!Profile.isRefusal(error)) return [call]
  return [call, Work.ToolDenied({ id, tool, edits: editsFiles(tool) })]
}

/** When agy cannot ask for a permission it ends the turn, and only the result says so. */
const readResult = ({ denied_actions }: JsonObject): ReadonlyArray<Work> =>
  asArray(denied_actions).map((denied) => {
    const tool = asString(asObject(denied).action)
    return Work.ToolDenied({ tool, edits: editsFiles(tool) })
  })

const readWork: WithTools["readWork"] = ({ source, text }) => {
  const event = (source === "stdout" && parseObject(text)) || {}
  const step = asObject(event.step_update)
  if (event.event === "result") return readResult(asObject(event.result))
  if (step.step_type !== "user_input") return readStep(step)
  return [Work.Session({ id: asString(step.conversation_id) })]
}

// Before this version, print mode ignores `--mode`.
export const withTools: WithTools = { account, minimumVersion: "1.1.12", ask, parser, readWork }
