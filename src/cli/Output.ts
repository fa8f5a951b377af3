// Results go to stdout; logs, progress and complaints about the command line go to stderr.
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Ref from "effect/Ref"
import { ResourceFailed } from "../core/Errors.js"
import * as Result from "../core/Result.js"

// A reader that has gone, such as `head`, must not crash us before the cleanup.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

const write = (name: "stdout" | "stderr", text: string) =>
  Effect.async<void, ResourceFailed>((resume) => {
    process[name].write(`${text}\n`, (error) => {
      const guidance = `The result could not be written to ${name} (${error?.message}).`
      resume(error ? new ResourceFailed({ reason: "write_failed", guidance }) : Effect.void)
    })
  })

/** File names and a child's words reach the terminal as text, never as control sequences. */
export const harmless = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD")

/** Ends a command that has printed all that it has to say. */
export class Exit extends Data.TaggedError("Exit")<{ readonly code: number }> {}

/** Prints a result: whole with `--json`, else as `text`. One that went nowhere is no success. */
export const success = (
  json: boolean,
  outcome: Result.Outcome,
  text: string,
): Effect.Effect<void, ResourceFailed | Exit> =>
  Effect.zipRight(
    write("stdout", json ? JSON.stringify(Result.fromOutcome(outcome)) : text),
    outcome.concern === undefined ? Effect.void : new Exit({ code: 1 }),
  )

const describe = ({ status, error, reason, lane, guidance, command, evidence }: Result.Result) => {
  const lastWords = "stderr_tail" in evidence && error !== "AuthRequired" && evidence.stderr_tail
  const lines = [
    error === "InvalidInput"
      ? `lanekeeper: ${guidance}`
      : `${lane ?? "lanekeeper"}: ${status} (${reason})\n${guidance}`,
    command && `\n  ${command}`,
    lastWords && `\nIts last words: ${lastWords}`,
  ]
  return harmless(lines.filter(Boolean).join("\n"))
}

/** Prints a failure on stderr. A reader that has stopped reading does not hold up our exit. */
export const complain = (json: boolean, result: Result.Result): Effect.Effect<void> =>
  Effect.ignore(
    Effect.timeout(write("stderr", json ? JSON.stringify(result) : describe(result)), "3 seconds"),
  )

/** Tells of a failure, given its usual exit code, and says which to exit with. */
export type Delivery = (
  result: Result.Result,
  code: number,
  json?: boolean,
) => Effect.Effect<number>

const onStdout: Delivery = (result, code, json = false) =>
  Effect.as(
    !json && result.error === "InvalidInput"
      ? complain(false, result)
      : Effect.orElse(write("stdout", json ? JSON.stringify(result) : describe(result)), () =>
          complain(false, result),
        ),
    code,
  )

// One for the process, as stdout is: a signal's result is printed after the command's fiber has ended.
const delivery = Ref.unsafeMake(onStdout)

export const deliverBy = (deliver: Delivery): Effect.Effect<void> => Ref.set(delivery, deliver)

/** For a command whose stdout is someone else's: a child's, or a protocol's. */
export const keepStdout = deliverBy((result, code, json = false) =>
  Effect.as(complain(json, result), code),
)

export const failure: Delivery = (...failed) =>
  Effect.flatMap(delivery, (deliver) => deliver(...failed))

export const line = (text: string): Effect.Effect<void> =>
  Effect.ignore(write("stdout", harmless(text)))

const logger = Logger.make(({ logLevel, message }) => {
  const prefix = LogLevel.greaterThanEqual(logLevel, LogLevel.Warning) ? "warning: " : ""
  process.stderr.write(harmless(`${prefix}${[message].flat().join(" ")}\n`))
})

export const logging = Effect.locally(FiberRef.currentLoggers, HashSet.make(logger))
