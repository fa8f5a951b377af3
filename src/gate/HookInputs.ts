// Gathers all that the decision needs from the hook's JSON, the configuration, the transcript and
// the ledger. It throws if one of them cannot be read, and `main` then lets the turn end.
import { existsSync, readFileSync, realpathSync } from "node:fs"
import * as Path from "node:path"
import * as Places from "../core/Places.js"
import { orUndefined } from "../core/Try.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import { asArray, asObject, asString, type JsonObject, parseObject } from "../ledger/Untrusted.js"
import { readLastLines, withOpenFile } from "./FileTail.js"
import * as ShellFailures from "./ShellFailures.js"
import * as Turn from "./Turn.js"
import * as TurnLedger from "./TurnLedger.js"

export interface HookInputs {
  readonly lanes: KnownLanes.KnownLanes
  /** The failures in the output of the turn's shell commands, the latest command first. */
  readonly shellFailures: ReadonlyArray<ShellFailures.LaneFailure>
  readonly ledger: TurnLedger.TurnLedger
  /** The model's final answer. */
  readonly answer: string
  /** What the user typed in this turn. */
  readonly userMessages: ReadonlyArray<string>
  /** What Stop hooks have said to block this turn. */
  readonly hookFeedback: ReadonlyArray<string>
  /** Whether Claude Code says that some Stop hook has already blocked this turn. */
  readonly wasBlocked: boolean
}

/** The gate reads only these keys. Every other command validates the whole file. */
const laneSettings = (
  json: JsonObject,
  user: Places.User,
  configFolder: string,
): KnownLanes.LaneSettings => {
  const tokenFile = asString(json.token_file).trim()
  const variables = Object.entries(asObject(json.env))
  return {
    kind: asString(json.kind) || undefined,
    bin: asString(json.bin),
    command: json.command === undefined ? undefined : asArray(json.command).map(asString),
    disabled: json.disabled === true,
    token_file: tokenFile ? Places.expand(user, tokenFile, configFolder) : undefined,
    env: Object.fromEntries(variables.map(([name, value]) => [name, asString(value)])),
    pass_env: asArray(json.pass_env).map(asString),
  }
}

const readLanes = (user: Places.User, namedConfig: string | undefined): KnownLanes.KnownLanes => {
  // The error for a missing file would quote the whole JSON, with any key in it.
  if (namedConfig?.trimStart().startsWith("{")) {
    throw new Error("--config and LANEKEEPER_CONFIG take the path of a file, not JSON")
  }
  const path = namedConfig ? Places.expand(user, namedConfig) : Places.usualConfig(user)
  // The usual file may be missing, but one that the user names must exist.
  const text = namedConfig || existsSync(path) ? readFileSync(path, "utf8").trim() : ""
  const config = text === "" ? {} : parseObject(text)
  if (config === undefined) throw new Error(`${path} is not a JSON object`)

  const lanes = Object.entries(asObject(config.lanes)).map(
    ([name, json]) => [name, laneSettings(asObject(json), user, Path.dirname(path))] as const,
  )
  return KnownLanes.fromConfig(Object.fromEntries(lanes), user)
}

const savedOutputBytes = 16 * 1024

/**
 * Returns `undefined` if Claude Code has deleted the file. Only whole lines are read, because half
 * a line may have lost the mark that shows it to be a test's name.
 */
const readEndOfSavedOutput = (path: string): string | undefined =>
  orUndefined(() => withOpenFile(path, (fd) => readLastLines(fd, savedOutputBytes)))

const readOutput = (call: Turn.ShellCall): ShellFailures.Output | undefined => {
  const result = call.readResult()
  if (result === undefined) return undefined
  const { output, failed, savedOutputPath } = result
  const savedEnd = savedOutputPath === "" ? undefined : readEndOfSavedOutput(savedOutputPath)
  return { text: savedEnd === undefined ? output : `${output}\n${savedEnd}`, failed }
}

const readTranscript = (
  hook: JsonObject,
  user: Places.User,
  lanes: KnownLanes.KnownLanes,
): { turn: Turn.Turn; shellFailures: ReadonlyArray<ShellFailures.LaneFailure> } => {
  const path = asString(hook.transcript_path)
  if (path === "") throw new Error("The hook's input has no transcript_path")
  return withOpenFile(Places.expand(user, path), (fd) => {
    const turn = Turn.read(fd, asString(hook.prompt_id))
    if (turn === undefined) throw new Error(`${path} does not hold this turn`)
    const shellFailures = turn.shellCalls.flatMap((call) =>
      ShellFailures.find(call.command, () => readOutput(call), lanes),
    )
    return { turn, shellFailures }
  })
}

/** A ledger row names its folder with the links resolved, so each folder is listed both ways. */
const withRealPaths = (folders: ReadonlyArray<string>): ReadonlyArray<string> =>
  folders
    .filter((folder) => folder !== "")
    .flatMap((folder) => [folder, orUndefined(() => realpathSync.native(folder)) ?? folder])

const readLedger = (
  hook: JsonObject,
  user: Places.User,
  lanes: KnownLanes.KnownLanes,
  turn: Turn.Turn,
): TurnLedger.TurnLedger => {
  const path = Path.join(Places.stateFolder(user), Places.ledgerFile)
  if (turn.startedAt === undefined || !existsSync(path)) return new Map()
  const session = {
    since: turn.startedAt,
    folders: withRealPaths([asString(hook.cwd) || user.cwd, turn.cwd]),
    programs: KnownLanes.programs(lanes),
  }
  return withOpenFile(path, (fd) => TurnLedger.read(fd, session))
}

/** `hook` is the JSON that Claude Code wrote to stdin, and `config` is the value of `--config`. */
export const gather = (
  hook: JsonObject,
  user: Places.User,
  config: string | undefined,
): HookInputs => {
  const lanes = readLanes(user, config ?? user.env.LANEKEEPER_CONFIG)
  const { turn, shellFailures } = readTranscript(hook, user, lanes)
  const ledger = readLedger(hook, user, lanes, turn)
  return {
    lanes,
    shellFailures,
    ledger,
    answer: asString(hook.last_assistant_message) || turn.answer,
    userMessages: turn.userMessages,
    hookFeedback: turn.hookFeedback,
    wasBlocked: hook.stop_hook_active === true,
  }
}
