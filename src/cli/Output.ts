// Results go to stdout; logs, progress and complaints about the command line go to stderr.
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import type { Result } from "../core/Result.js"

// A reader that has gone, such as `head`, must not crash us before the cleanup.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

const write = (stream: NodeJS.WriteStream, text: string) =>
  Effect.async<void>((resume) => void stream.write(`${text}\n`, () => resume(Effect.void)))

/** File names and a child's words reach the terminal as text, never as control sequences. */
export const harmless = (text: string): string => text.replace(/[^\P{Cc}\n]/gu, "\uFFFD")

/** Prints a result: whole with `--json`, else as `text`. */
export const result = (json: boolean, document: Result, text: string): Effect.Effect<void> =>
  json
    ? write(process.stdout, JSON.stringify(document))
    : write(document.error === "InvalidInput" ? process.stderr : process.stdout, text)

export const failure = (json: boolean, document: Result): Effect.Effect<void> => {
  const { status, reason, lane, guidance, command, evidence } = document
  const lastWords = "stderr_tail" in evidence && document.error !== "AuthRequired" && evidence.stderr_tail
  const lines = [
    document.error === "InvalidInput"
      ? `lanekeeper: ${guidance}`
      : `${lane ?? "lanekeeper"}: ${status} (${reason})\n${guidance}`,
    command && `\n  ${command}`,
    lastWords && `\nIts last words: ${lastWords}`,
  ]
  return result(json, document, harmless(lines.filter(Boolean).join("\n")))
}

export const line = (text: string): Effect.Effect<void> => write(process.stdout, harmless(text))

const logger = Logger.make(({ logLevel, message }) => {
  const prefix = LogLevel.greaterThanEqual(logLevel, LogLevel.Warning) ? "warning: " : ""
  process.stderr.write(harmless(`${prefix}${[message].flat().join(" ")}\n`))
})

export const logging = Logger.replace(Logger.defaultLogger, logger)
