// The agy lane runs Google's Antigravity CLI. It does not use `defineKind`, because older versions
// take the prompt as an argument, and because a run is judged by its hooks and its transcript too.

import * as Option from "effect/Option"
import * as Durations from "../../core/Durations.js"
import { InvalidInput } from "../../core/Errors.js"
import * as VersionNumber from "../../core/VersionNumber.js"
import * as Homes from "../Homes.js"
import type { Kind, OutputParser } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import { cli } from "./Facts.js"
import * as Judge from "./Judge.js"
import * as Layout from "./Layout.js"
import * as Output from "./Output.js"
import * as Profile from "./Profile.js"
import * as SignIn from "./SignIn.js"
import * as State from "./State.js"
import { withTools } from "./Tasks.js"
import { quota } from "./Usage.js"

/**
 * From version 1.1.9, the prompt goes on stdin, slash commands can be turned off, and stdout is a
 * stream of JSON events.
 */
const streamsJson = (version: string): boolean => VersionNumber.isAtLeast(version, "1.1.9")

/** agy cuts a message at about 192,000 bytes and still reports success. */
const maxStdinBytes = 150_000

/** Linux passes no argument longer than 128 KiB, including its closing NUL. */
const maxArgumentBytes = 128 * 1024 - 1

const refuse: Kind["refuse"] = (prompt, version) => {
  const program = `agy ${version}`
  if (streamsJson(version)) return Prompts.refuseIfTooLarge(prompt, maxStdinBytes, program)
  if (prompt.includes("\0")) {
    const guidance = `The prompt holds a NUL character, which cannot be passed to ${program}. Remove it.`
    return Option.some(new InvalidInput({ reason: "input_unreadable", guidance }))
  }
  return Prompts.refuseIfTooLarge(Prompts.escapeSlashCommand(prompt), maxArgumentBytes, program)
}

const ask: Kind["ask"] = ({ prompt, version, model, effort, timeout }, folder) => {
  const { log, stops, denials } = Layout.inFolder(folder)
  const follow = { log, stops, denials }
  // A model's name may fix its effort, and agy refuses a flag that says otherwise.
  const takesEffort = effort !== undefined && VersionNumber.isAtLeast(version, "1.1.5")
  const effortArgs = takesEffort ? ["--effort", effort] : []
  const modelArgs = model ? ["--model", model] : effortArgs
  const commonArgs = [
    "--print-timeout",
    Durations.formatExactly(timeout),
    "--log-file",
    log,
    ...modelArgs,
  ]
  if (streamsJson(version)) {
    const args = ["--output-format", "stream-json", "--disable-slash-commands", ...commonArgs]
    return { args, stdin: prompt, follow }
  }
  return { args: ["-p", Prompts.escapeSlashCommand(prompt), ...commonArgs], stdin: "", follow }
}

const parser: Kind["parser"] = ({ version, prompt }, folder) => {
  const layout = Layout.inFolder(folder)
  const isJson = streamsJson(version)
  const isEcho = Prompts.echoDetector(prompt, ["log", "stderr"])

  const parserAt = (state: State.State): OutputParser => ({
    feed: (line) => parserAt(isEcho(line) ? state : Output.onLine(state, line, isJson)),
    get runState() {
      return State.toRunState(state, isJson)
    },
    get errorOutput() {
      return state.errorOutput.join("\n")
    },
    filesToRead: () => Option.toArray(Judge.transcriptPath(state, layout)),
    judge: (exit, files) => {
      const [transcript] = files.values()
      const runState = State.toRunState(state, isJson)
      return Judge.judge({ state, runState, layout, exit, transcript })
    },
  })
  return parserAt(State.initial)
}

const homeWith =
  (stopReply: string): Kind["home"] =>
  (site, access, folder) => {
    const layout = Layout.inFolder(folder)
    const entries = Profile.entries(layout, stopReply)
    // Only this spelling works: `1` and `TRUE` do nothing.
    const env = { ...SignIn.environment(site, access), AGY_CLI_DISABLE_AUTO_UPDATE: "true" }
    return Homes.assemble(layout, access, entries, env)
  }

const home = homeWith(Profile.stopReplies.good)

export const agy: Kind = {
  program: cli.program,
  version: { args: ["--version"], minimum: "1.0.10" },
  takes: [],
  provesToolLess: true,
  showsStartUp: true,
  keepsTime: true,
  safePromptBytes: maxArgumentBytes,
  refuse,
  tokenFile: SignIn.tokenFile,
  credentialPaths: SignIn.credentialPaths,
  access: SignIn.access,
  // A run never gets a variable that would move it to metered billing.
  isMetered: ({ store }) => (store === "none" ? undefined : false),
  quota,
  home,
  ask,
  parser,
  withTools,
  trials: { good_stop_hook: home, broken_stop_hook: homeWith(Profile.stopReplies.broken) },
}
