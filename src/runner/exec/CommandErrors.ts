// Says why a supervised command failed, as a typed error. These errors name no lane, because a
// command need not belong to one. `Exec` adds the lane where there is one.
import { existsSync } from "node:fs"
import * as Path from "node:path"
import type * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Durations from "../../core/Durations.js"
import {
  AuthRequired,
  LaneUnavailable,
  Pending,
  ResourceFailed,
  RunFailed,
  TimedOut,
} from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import * as Reasons from "../../core/Reasons.js"
import * as Secrets from "../../core/Secrets.js"
import * as ErrorLines from "../../lanes/ErrorLines.js"
import type { Fault } from "../../lanes/Fault.js"
import type { Account } from "../../lanes/Lane.js"
import * as Programs from "../../lanes/Programs.js"
import * as SignInCommand from "../../lanes/SignInCommand.js"
import * as Guidance from "../Guidance.js"
import type { RedactTail } from "../Redaction.js"
import type * as Relay from "./Relay.js"

type Command = Arr.NonEmptyReadonlyArray<string>

/** Gives a program that does not exist its own reason, such as `codex_not_found`. */
export const explainFailedStart = (command: Command, error: LaneUnavailable): LaneUnavailable => {
  if (error.errno !== "ENOENT") return error
  const program = agentOf(command)?.program ?? "command"
  return new LaneUnavailable({ ...error, reason: `${program}_not_found` })
}

export const timedOut = ({ reason, limit }: Relay.Overdue): TimedOut => {
  const time = Durations.format(limit)
  const guidance =
    reason === "idle_timeout"
      ? `The command printed nothing for ${time}, and was ended. If it needs longer, raise --idle-timeout.`
      : `The command was not done after ${time}, and was ended. If it needs longer, raise --timeout.`
  return new TimedOut({ reason, guidance })
}

export const outputUnread = ({ waited }: Relay.Unread): ResourceFailed =>
  new ResourceFailed({
    reason: "write_failed",
    guidance: `The command exited in time, but its last output was still unread ${Durations.format(waited)} after --timeout, and was dropped.`,
  })

/** A command that exited by itself. */
export interface ExitedCommand {
  readonly command: Command
  /** The name that `--lane` gave, if it gave one. */
  readonly lane: string | undefined
  readonly code: number
  /** The last bytes of each of its outputs. */
  readonly tails: ReadonlyArray<Uint8Array>
  /** Its `TZ`, in which it prints a time of day. */
  readonly zone: string | undefined
  readonly redactTail: RedactTail
}

export type ExitError = Pending | AuthRequired | LaneUnavailable | RunFailed

/** The CLI that speaks for the account. Any other CLI that the command runs does not. */
const cliOf = ({ name, settings }: Account): Programs.Program | undefined =>
  Programs.forKind(settings.kind ?? name)

/**
 * Looks in the command's last lines for its agent CLI's own error, such as a spent quota. It gives
 * `undefined` for a success, and an exit code of 0 does not prove one.
 */
export const explainExit = Effect.fnUntraced(function* (
  account: Account,
  { command, lane, code, tails, zone, redactTail }: ExitedCommand,
): Effect.fn.Return<ExitError | undefined, never, Host> {
  // A command such as `cat` may print any error, and nothing says that this one ran an agent.
  if (code === 0 && lane === undefined && agentOf(command) === undefined) return undefined

  const now = yield* Clock.currentTimeMillis
  const outputs = tails.map((tail) => new TextDecoder().decode(tail))
  const context = { now, zone, cli: cliOf(account) ?? agentOf(command), programs: [account.name] }
  const reported = ErrorLines.find({ outputs, exit: code === 0 ? "success" : "error" }, context)
  if (reported === undefined) {
    if (code === 0) return undefined
    return new RunFailed({ reason: "exit_code", guidance: `The command exited with code ${code}.` })
  }
  const stderrTail = redactTail(reported.line, Secrets.ofUnknownArguments(command.slice(1)))
  const signIn = signInCommand(account, command, yield* Host)
  return toError(account, reported.fault, { stderrTail, signIn })
})

const toError = (
  account: Account,
  fault: Fault,
  { stderrTail, signIn }: { readonly stderrTail: string; readonly signIn: string | undefined },
): ExitError => {
  const { reason, subreason } = fault
  if (Reasons.isOf("Pending")(reason)) {
    return new Pending({ ...Guidance.adviseWaitFor(account, reason, fault), stderrTail })
  }
  const problem = Guidance.describe(account, reason, fault)
  const fields = { subreason, stderrTail, guidance: problem, command: "lanekeeper health" }
  if (Reasons.isOf("AuthRequired")(reason)) {
    const guidance = subreason ? problem : `${problem} Sign in from your own terminal, then retry.`
    return new AuthRequired({ ...fields, reason, guidance, command: signIn ?? null })
  }
  if (Reasons.isOf("LaneUnavailable")(reason)) return new LaneUnavailable({ ...fields, reason })
  if (Reasons.isOf("RunFailed")(reason) && Reasons.table[reason].lasts === "never") {
    return new RunFailed({ reason, stderrTail, guidance: problem })
  }
  const isEmpty = reason === "empty_output"
  return new RunFailed({
    reason: isEmpty ? reason : "agent_error",
    stderrTail,
    guidance: `The agent's result is ${isEmpty ? "empty" : "an error, or was cancelled"}.`,
  })
}

/** Gives the agent CLI that the command runs, if it is one that we know. */
const agentOf = ([file]: Command) => Programs.forProgram(Path.basename(file))

const signInCommand = (account: Account, command: Command, host: Host["Type"]) => {
  const laneAgent = cliOf(account)
  const agent = agentOf(command) ?? laneAgent
  if (agent === undefined) return undefined
  // The lane's settings say whose account it is only if the command is the lane's own CLI.
  const settings = agent === laneAgent ? account.settings : {}
  return SignInCommand.forLane(agent, settings, host, existsSync)
}
