// Says why a supervised command failed, as a typed error. These errors name no lane, because a
// command need not belong to one. `Exec` adds the lane where there is one.
import { existsSync } from "node:fs"
import * as Path from "node:path"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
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

/** A command that exited with a code other than 0. */
export interface FailedCommand {
  readonly command: Command
  readonly code: number
  /** The last bytes of each of its outputs. */
  readonly tails: ReadonlyArray<Uint8Array>
  readonly redactTail: RedactTail
}

/** Looks in the command's last lines for an agent CLI's own error, such as a spent quota. */
export const explainExit = Effect.fnUntraced(function* (
  account: Account,
  { command, code, tails, redactTail }: FailedCommand,
): Effect.fn.Return<Pending | AuthRequired | LaneUnavailable | RunFailed, never, Host> {
  const now = yield* Clock.currentTimeMillis
  const errorLine = Arr.findFirst(tails, (tail) =>
    ErrorLines.find(new TextDecoder().decode(tail), { now, programs: [account.name] }),
  )
  if (Option.isNone(errorLine)) {
    return new RunFailed({ reason: "exit_code", guidance: `The command exited with code ${code}.` })
  }

  const { line, fault } = errorLine.value
  const { reason, retryAfterSeconds } = fault
  const stderrTail = redactTail(line, Secrets.ofUnknownArguments(command.slice(1)))
  if (Reasons.isOf("Pending")(reason)) {
    return new Pending({
      ...Guidance.adviseWait(account, reason, retryAfterSeconds),
      stderrTail,
      subreason: fault.subreason,
    })
  }
  if (Reasons.isOf("AuthRequired")(reason)) {
    const host = yield* Host
    return new AuthRequired({
      reason,
      guidance: `${account.name} is signed out. Sign in from your own terminal, then retry.`,
      command: signInCommand(account, command, host) ?? null,
      stderrTail,
    })
  }
  return new LaneUnavailable({
    reason: Reasons.isOf("LaneUnavailable")(reason) ? reason : "spawn_failed",
    guidance: `${account.name} cannot work until it is repaired. Run this for the steps.`,
    command: "lanekeeper health",
    stderrTail,
  })
})

/** Gives the agent CLI that the command runs, if it is one that we know. */
const agentOf = ([file]: Command) => Programs.forProgram(Path.basename(file))

const signInCommand = (account: Account, command: Command, host: Host["Type"]) => {
  const laneAgent = Programs.forKind(account.settings.kind ?? account.name)
  const agent = agentOf(command) ?? laneAgent
  if (agent === undefined) return undefined
  // The lane's settings say whose account it is only if the command is the lane's own CLI.
  const settings = agent === laneAgent ? account.settings : {}
  return SignInCommand.forLane(agent, settings, host, existsSync)
}
