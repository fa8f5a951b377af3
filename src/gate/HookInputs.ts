// Gathers all that the decision needs from the hook's JSON, the configuration, the transcript and
// the ledger. It can do without the transcript. If another of them cannot be read it throws, and
// `main` then lets the turn end.
import { existsSync, readFileSync, realpathSync } from "node:fs"
import * as Path from "node:path"
import { asArray, asObject, asString, type JsonObject, parseObject } from "../core/LooseJson.js"
import * as Places from "../core/Places.js"
import { orUndefined } from "../core/Try.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as Fallbacks from "./Fallbacks.js"
import { withOpenFile } from "./FileTail.js"
import * as ShellCommands from "./ShellCommands.js"
import type { LaneFailure } from "./ShellFailures.js"
import * as Turn from "./Turn.js"
import * as TurnLedger from "./TurnLedger.js"
import * as TurnNotes from "./TurnNotes.js"

/** The failures here include no spent quota that a fallback covered. */
export interface HookInputs {
  readonly lanes: KnownLanes.KnownLanes
  /** The failures in the output of the turn's shell commands, the latest command first. */
  readonly shellFailures: ReadonlyArray<LaneFailure>
  readonly ledger: TurnLedger.TurnLedger
  /** The model's final answer. */
  readonly answer: string
  /** What the user typed in this turn. */
  readonly userMessages: ReadonlyArray<string>
  /** What Stop hooks have said to block this turn. */
  readonly hookFeedback: ReadonlyArray<string>
  /** Whether Claude Code says that some Stop hook has already blocked this turn. */
  readonly wasBlocked: boolean
  /** Why the transcript was not read, if it was not. */
  readonly transcriptProblem?: string | undefined
  /** The gate's own notes, where they stand in for the transcript. */
  readonly notes?: TurnNotes.Notes | undefined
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

interface Transcript {
  readonly turn?: Turn.Turn
  readonly commands: ReadonlyArray<ShellCommands.ShellCommand>
  readonly problem?: string
}

const readTranscript = (
  hook: JsonObject,
  user: Places.User,
  lanes: KnownLanes.KnownLanes,
): Transcript => {
  const path = asString(hook.transcript_path)
  if (path === "") return { commands: [], problem: "The hook's input has no transcript_path" }
  const readOpen = (fd: number): Transcript => {
    const turn = Turn.read(fd, asString(hook.prompt_id))
    if (turn === undefined) return { commands: [], problem: `${path} does not hold this turn` }
    const commands = turn.shellCalls.flatMap((call) => ShellCommands.read(call, lanes) ?? [])
    return { turn, commands }
  }
  const transcript = orUndefined(() => withOpenFile(Places.expand(user, path), readOpen))
  return transcript ?? { commands: [], problem: `${path} cannot be read` }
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
  turn: Turn.Turn | undefined,
): { readonly rows: ReadonlyArray<TurnLedger.Row>; readonly notes?: TurnNotes.Notes } => {
  const path = Path.join(Places.stateFolder(user), Places.ledgerFile)
  if (!existsSync(path)) return { rows: [] }
  const cwd = asString(hook.cwd) || user.cwd
  const folders = withRealPaths([cwd, turn?.cwd ?? ""])
  const rowsSince = (since: number) =>
    withOpenFile(path, (fd) => TurnLedger.read(fd, { since, folders, lanes }))
  if (turn?.startedAt !== undefined) return { rows: rowsSince(turn.startedAt) }

  // These rows may be older than the turn, so only a fault that still stands is held against it.
  const notes = TurnNotes.open(hook, user, cwd, Date.now())
  return { rows: TurnLedger.dropCleared(rowsSince(notes.startedAt), lanes), notes }
}

/** `hook` is the JSON that Claude Code wrote to stdin, and `config` is the value of `--config`. */
export const gather = (
  hook: JsonObject,
  user: Places.User,
  config: string | undefined,
): HookInputs => {
  const lanes = readLanes(user, config ?? user.env.LANEKEEPER_CONFIG)
  const { turn, commands, problem } = readTranscript(hook, user, lanes)
  const { rows, notes } = readLedger(hook, user, lanes, turn)
  const uncovered = Fallbacks.dropCoveredQuotas({ lanes, rows, commands })
  return {
    lanes,
    shellFailures: uncovered.shellFailures,
    ledger: TurnLedger.summarize(uncovered.rows),
    answer: asString(hook.last_assistant_message) || (turn?.answer ?? ""),
    userMessages: turn?.userMessages ?? [],
    hookFeedback: turn?.hookFeedback ?? [],
    wasBlocked: hook.stop_hook_active === true,
    transcriptProblem: problem,
    notes,
  }
}
