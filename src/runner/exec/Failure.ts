// Why a supervised command failed, as a typed error.
import { existsSync } from "node:fs"
import * as Path from "node:path"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Durations from "../../core/Durations.js"
import * as Errors from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import * as Secrets from "../../core/Secrets.js"
import { type Fault, isOf } from "../../lanes/Fault.js"
import type { Account } from "../../lanes/Lane.js"
import * as Programs from "../../lanes/Programs.js"
import * as SignInCommand from "../../lanes/SignInCommand.js"
import * as Guidance from "../Guidance.js"
import type { Quote } from "../Redaction.js"
import type { Ending } from "./Relay.js"

type Command = Arr.NonEmptyReadonlyArray<string>

const agentOf = ([file]: Command) =>
  Programs.all.find(({ program }) => program === Path.basename(file))

export const ofStart = (command: Command) => (error: Errors.LaneUnavailable) =>
  error.evidence.errno === "ENOENT"
    ? new Errors.LaneUnavailable({
        ...error,
        reason: `${agentOf(command)?.program ?? "command"}_not_found`,
      })
    : error

export const ofLimit = ({ reason, limit }: Extract<Ending, { _tag: "Overdue" }>) => {
  const [what, flag] =
    reason === "idle_timeout"
      ? ["printed nothing for", "--idle-timeout"]
      : ["was not done after", "--timeout"]
  const guidance = `The command ${what} ${Durations.format(limit)}, and was ended. If it needs longer, raise ${flag}.`
  return new Errors.TimedOut({ reason, guidance })
}

export const ofUnread = ({ patience }: Extract<Ending, { _tag: "Unread" }>) =>
  new Errors.ResourceFailed({
    reason: "write_failed",
    guidance: `The command exited in time, but its last output was still unread ${Durations.format(patience)} after --timeout, and was dropped.`,
  })

/** The lane's settings say whose account it is only if the command is the lane's own CLI. */
const signInOf = (lane: Account, command: Command, host: Host["Type"]): string | undefined => {
  const own = Programs.of(lane.settings.kind ?? lane.name)
  const agent = agentOf(command) ?? own
  return agent && SignInCommand.ofLane(agent, agent === own ? lane.settings : {}, host, existsSync)
}

const errorOf = (
  lane: Account,
  signIn: string | undefined,
  { reason, retryAfterSeconds }: Fault,
) => {
  if (isOf(Errors.Pending)(reason)) return Guidance.pending(lane, reason, retryAfterSeconds)
  if (isOf(Errors.AuthRequired)(reason)) {
    const guidance = `${lane.name} is signed out. Sign in from your own terminal, then retry.`
    return new Errors.AuthRequired({ reason, guidance, command: signIn ?? null })
  }
  const guidance = `${lane.name} cannot work until it is repaired. Run this for the steps.`
  return new Errors.LaneUnavailable({
    reason: isOf(Errors.LaneUnavailable)(reason) ? reason : "spawn_failed",
    guidance,
    command: "lanekeeper health",
  })
}

/** The error of a command that exited with a `code` other than 0, and the line of its own that names the cause. */
export const ofExit = Effect.fnUntraced(function* (
  lane: Account,
  command: Command,
  code: number,
  tails: ReadonlyArray<Uint8Array>,
  quote: Quote,
) {
  const ErrorLines = yield* Effect.promise(() => import("../../lanes/ErrorLines.js"))
  const context = { now: yield* Clock.currentTimeMillis, programs: [lane.name] }
  const named = Arr.findFirst(tails, (tail) =>
    ErrorLines.find(new TextDecoder().decode(tail), context),
  )
  if (Option.isNone(named)) {
    return {
      error: new Errors.RunFailed({
        reason: "exit_code",
        guidance: `The command exited with code ${code}.`,
      }),
    }
  }
  const stderrTail = quote(named.value.line, Secrets.ofUnknownArguments(command.slice(1)))
  const signIn = signInOf(lane, command, yield* Host)
  const error = Errors.withContext(errorOf(lane, signIn, named.value.fault), {
    evidence: { stderr_tail: stderrTail },
  })
  const retryAfterSeconds =
    error._tag === "Pending" ? error.evidence.retry_after_seconds : undefined
  return {
    error,
    stderrTail,
    fault: { reason: error.reason, ...(retryAfterSeconds && { retryAfterSeconds }) },
  }
})
