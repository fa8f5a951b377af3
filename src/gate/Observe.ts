// Reads all that the decision needs: the hook's input, the configuration, the transcript and the ledger.
import { closeSync, existsSync, fstatSync, openSync, readFileSync, realpathSync } from "node:fs"
import * as Path from "node:path"
import * as Places from "../core/Places.js"
import { orUndefined } from "../core/Try.js"
import { type Fields, fieldsOf, listOf, objectIn, textOf } from "../ledger/Json.js"
import * as Roster from "../ledger/Roster.js"
import * as Backwards from "./Backwards.js"
import type { Seen } from "./Decision.js"
import * as Record from "./Record.js"
import * as Signals from "./Signals.js"
import * as Turn from "./Turn.js"

const withFile = <A>(path: string, use: (fd: number) => A): A => {
  const fd = openSync(path, "r")
  try {
    return use(fd)
  } finally {
    closeSync(fd)
  }
}

/** Only the keys that name a lane and its account are read. Every other command checks the whole file. */
const rosterOf = (user: Places.User, named: string | undefined): Roster.Roster => {
  // The error of a missing file would quote all of it.
  if (named?.trimStart().startsWith("{"))
    throw new Error("--config and LANEKEEPER_CONFIG take the path of a file, not JSON")
  const path = named ? Places.expand(user, named) : Places.usualConfig(user)
  const config = objectIn(
    (named || existsSync(path) ? readFileSync(path, "utf8").trim() : "") || "{}",
  )
  if (config === undefined) throw new Error(`${path} is not a JSON object`)
  const lanes = Object.entries(fieldsOf(config.lanes)).map(([name, value]) => {
    const { kind, bin, command, disabled, token_file, env, pass_env } = fieldsOf(value)
    const tokenFile = textOf(token_file).trim()
    const settings: Roster.Settings = {
      kind: textOf(kind) || undefined,
      bin: textOf(bin),
      command: command === undefined ? undefined : listOf(command).map(textOf),
      disabled: disabled === true,
      token_file: tokenFile ? Places.expand(user, tokenFile, Path.dirname(path)) : undefined,
      env: Object.fromEntries(
        Object.entries(fieldsOf(env)).map(([variable, text]) => [variable, textOf(text)]),
      ),
      pass_env: listOf(pass_env).map(textOf),
    }
    return [name, settings] as const
  })
  return Roster.of(Object.fromEntries(lanes), user)
}

const tailBytes = 16 * 1024

const tailOf = (fd: number) => {
  const offset = Math.max(0, fstatSync(fd).size - tailBytes)
  const text = Backwards.readAt(fd, { offset, length: tailBytes }).toString()
  // Half a line has lost the mark that shows it to be a test's name.
  return offset === 0 ? text : text.slice(text.indexOf("\n") + 1)
}

const outputOf = (call: Turn.Call) => (): Signals.Output | undefined => {
  const result = call.result()
  // Claude Code may have cleared the saved output away.
  const tail = result?.savedAt ? orUndefined(() => withFile(result.savedAt, tailOf)) : undefined
  return (
    result && {
      text: tail === undefined ? result.output : `${result.output}\n${tail}`,
      failed: result.failed,
    }
  )
}

export const observe = (hook: Fields, user: Places.User, config: string | undefined): Seen => {
  const roster = rosterOf(user, config ?? user.env.LANEKEEPER_CONFIG)
  const transcript = textOf(hook.transcript_path)
  if (transcript === "") throw new Error("The hook's input has no transcript_path")

  const { turn, signals } = withFile(Places.expand(user, transcript), (fd) => {
    const turn = Turn.read(fd, textOf(hook.prompt_id))
    if (turn === undefined) throw new Error(`${transcript} does not hold this turn`)
    return {
      turn,
      signals: turn.calls.flatMap((call) => Signals.inCall(call.command, outputOf(call), roster)),
    }
  })

  const { began } = turn
  const ledger = Path.join(Places.stateFolder(user), Places.ledgerFile)
  // A row's folder has its links resolved.
  const folders = [textOf(hook.cwd) || user.cwd, turn.cwd]
    .filter((folder) => folder !== "")
    .flatMap((folder) => [folder, orUndefined(() => realpathSync.native(folder)) ?? folder])
  const record =
    began === undefined || !existsSync(ledger)
      ? new Map()
      : withFile(ledger, (fd) =>
          Record.of(Record.rowsSince(fd, began), folders, Roster.programsOf(roster)),
        )

  const answer = textOf(hook.last_assistant_message) || turn.answer
  const { typed, feedback } = turn
  return {
    roster,
    signals,
    record,
    answer,
    typed,
    feedback,
    continued: hook.stop_hook_active === true,
  }
}
