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
import type { Access, Account } from "../../lanes/Lane.js"
import * as Programs from "../../lanes/Programs.js"
import * as SignInCommand from "../../lanes/SignInCommand.js"
import * as Guidance from "../Guidance.js"
import type { RedactTail } from "../Redaction.js"
import type { AgentCommand } from "./AgentCommand.js"
import type * as Relay from "./Relay.js"

type Command = Arr.NonEmptyReadonlyArray<string>

/** Gives a program that does not exist its own reason, such as `codex_not_found`. */
export const explainFailedStart = (command: Command, error: LaneUnavailable): LaneUnavailable => {
  if (error.errno !== "ENOENT") return error
  const program = agentOf(command)?.program ?? "command"
  return new LaneUnavailable({ ...error, reason: `${program}_not_found` })
}

/** A command that was started. */
export interface Ran {
  readonly account: Account
  readonly command: Command
  readonly agent: AgentCommand
  /** The name that `--lane` gave, if it gave one. */
  readonly lane: string | null
  /** How to renew the account that the lane gave it, if the lane names one. */
  readonly signIn: Access["signIn"] | undefined
  /** Its `TZ`, in which it prints a time of day. */
  readonly zone: string | undefined
  readonly redactTail: RedactTail
}

const redact = ({ command, redactTail }: Ran, line: string): string =>
  redactTail(line, Secrets.ofUnknownArguments(command.slice(1)))

/** `lastRetry` is the error that the command's CLI was retrying at the time, if there was one. */
export const timedOut = (
  ran: Ran,
  { reason, limit }: Relay.Overdue,
  lastRetry: ErrorLines.Match | undefined,
): TimedOut => {
  const time = Durations.format(limit)
  const [what, flag] =
    reason === "idle_timeout"
      ? [`printed nothing for ${time}`, "--idle-timeout"]
      : [`was not done after ${time}`, "--timeout"]
  const advice = lastRetry
    ? `Its agent was still retrying a failed request (${lastRetry.fault.reason}).`
    : `If it needs longer, raise ${flag}.`
  const guidance = `The command ${what}, and was ended. ${advice}`
  return new TimedOut({ reason, guidance, stderrTail: lastRetry && redact(ran, lastRetry.line) })
}

export const outputUnread = ({ waited }: Relay.Unread): ResourceFailed =>
  new ResourceFailed({
    reason: "write_failed",
    guidance: `The command exited in time, but its last output was still unread ${Durations.format(waited)} after --timeout, and was dropped.`,
  })

export type ExitError = Pending | AuthRequired | LaneUnavailable | RunFailed

/** The typed error for a fault that the command's own CLI reported. */
export const explain = (
  ran: Ran,
  { fault, line }: ErrorLines.Match,
): Effect.Effect<ExitError, never, Host> =>
  Effect.map(Host, (host) => {
    const signIn = ran.signIn ?? {
      advice: "Sign in from your own terminal, or replace its key. Then retry.",
      command: signInCommand(ran.account, ran.command, host),
    }
    return toError(ran.account, fault, { stderrTail: redact(ran, line), signIn })
  })

export interface Judged {
  /** It is absent for a success, which an exit code of 0 does not prove. */
  readonly error?: ExitError
  /** It is false for a success in which the lane's own CLI cannot be shown to have answered. */
  readonly answered?: boolean
}

/** Looks in the last bytes of the command's outputs for its CLI's own error, or for its answer. */
export const judgeExit = Effect.fnUntraced(function* (
  ran: Ran,
  code: number,
  tails: ReadonlyArray<Uint8Array>,
): Effect.fn.Return<Judged, never, Host> {
  const { account, agent, lane, zone } = ran
  // A command such as `cat` may print any error, and nothing says that this one ran an agent.
  if (code === 0 && lane === null && agent.at === undefined) return {}

  const now = yield* Clock.currentTimeMillis
  const outputs = tails.map((tail) => new TextDecoder().decode(tail))
  const context = { now, zone, cli: agent.cli, programs: [account.name] }
  const reported = ErrorLines.find({ outputs, exit: code === 0 ? "success" : "error" }, context)
  if (reported !== undefined) return { error: yield* explain(ran, reported) }
  if (code !== 0) {
    const guidance = `The command exited with code ${code}.`
    return { error: new RunFailed({ reason: "exit_code", guidance }) }
  }

  // A lane that has no CLI of its own has nothing but its commands' exit codes to go by.
  if (Programs.forLane(account) === undefined) return {}
  const hasPrinted = outputs.some((output) => output.trim() !== "")
  return { answered: (agent.prompts && hasPrinted) || ErrorLines.showsAnswer(outputs, context) }
})

const toError = (
  account: Account,
  fault: Fault,
  { stderrTail, signIn }: { readonly stderrTail: string; readonly signIn: Access["signIn"] },
): ExitError => {
  const { reason, subreason } = fault
  if (Reasons.isOf("Pending")(reason)) {
    return new Pending({ ...Guidance.adviseWaitFor(account, reason, fault), stderrTail })
  }
  const problem = Guidance.describe(account, reason, fault)
  const fields = { subreason, stderrTail, guidance: problem, command: "lanekeeper health" }
  if (Reasons.isOf("AuthRequired")(reason)) {
    const guidance = subreason ? problem : `${problem} ${signIn.advice}`
    const command = signIn.command ?? `lanekeeper preflight --lane ${account.name} --deep`
    return new AuthRequired({
      ...fields,
      reason,
      guidance,
      command: Programs.forLane(account) ? command : (signIn.command ?? null),
    })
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
  const laneAgent = Programs.forLane(account)
  const agent = agentOf(command) ?? laneAgent
  if (agent === undefined) return undefined
  // The lane's settings say whose account it is only if the command is the lane's own CLI.
  const settings = agent === laneAgent ? account.settings : {}
  return SignInCommand.forLane(agent, settings, host, existsSync)
}
