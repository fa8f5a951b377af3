// Runs a lane's program without a prompt, to learn something such as its version or its models. A
// query is isolated and cleaned up like any other launch.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { type CleanupUnverified, withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import type { Host } from "../core/Host.js"
import type { ProcessSpec } from "../core/ProcessSpec.js"
import * as Failures from "../lanes/Failures.js"
import * as Homes from "../lanes/Homes.js"
import { type Access, initialRunState, type Lane, type LineParser } from "../lanes/Lane.js"
import * as Guardian from "../process/Guardian.js"
import * as Deadline from "./Deadline.js"
import * as Isolation from "./Isolation.js"
import * as Monitor from "./Monitor.js"
import * as Redaction from "./Redaction.js"

export interface Query
  extends Isolation.Capabilities,
    Partial<Pick<ProcessSpec, "stdin" | "keepsStdinOpen">> {
  readonly file: string
  readonly args: ReadonlyArray<string>
  /** The variables to set or remove, on top of those of a run. */
  readonly env?: Access["env"]
  /** The program is ended as soon as it has printed such a line, because it would not exit. */
  readonly isReply?: (line: string) => boolean
  readonly access: Access
  readonly limit: Duration.Duration
  /** The path, relative to the program's home, of a file that it may leave behind. */
  readonly expectedFile?: string
}

export interface Reply {
  readonly ending: Deadline.Ending
  readonly stdout: string
  /** The start of stderr. It may hold secrets until it has passed through `redactTail`. */
  readonly stderr: string
  readonly redactTail: Redaction.RedactTail
  readonly hasExpectedFile: boolean
  readonly cleanup: Cleanup
}

export type QueryError = Isolation.StartError | CleanupUnverified

export const run = Effect.fnUntraced(function* (
  lane: Lane,
  query: Query,
): Effect.fn.Return<Reply, QueryError, Host | Guardian.Guardian> {
  const site = yield* Isolation.siteOf(lane)
  const options = { requestId: randomUUID(), grace: lane.settings.grace }
  const { outcome, cleanup } = yield* Guardian.contain(options, (guarded) =>
    runProgram(Redaction.trackSecrets(guarded, site), lane, query),
  )
  const reply = yield* Either.mapLeft(outcome, withContext({ evidence: { cleanup } }))
  return { ...reply, cleanup }
})

const runProgram = Effect.fnUntraced(function* (
  guarded: Redaction.RedactingRun,
  lane: Lane,
  query: Query,
) {
  const { file, args, env, stdin = "", keepsStdinOpen, limit, expectedFile, isReply } = query
  const command = { file, args, env, stdin, keepsStdinOpen, follow: {} }
  const child = yield* Isolation.start(guarded, lane, query.access, command, query)
  const stdoutLines: Array<string> = []
  const limits = { ...Deadline.singleLimit(limit), ...(isReply && { exit: Duration.zero }) }
  const collector = makeCollector(stdoutLines, isReply ?? (() => true))
  const { ending, parser } = yield* Monitor.watch(child, collector, limits)
  const expectedText =
    expectedFile === undefined
      ? Option.none()
      : yield* guarded.read(Path.join(Homes.homePath(guarded.folder), expectedFile))
  return {
    ending,
    stdout: stdoutLines.join("\n"),
    stderr: parser.stderr,
    redactTail: guarded.redactTail,
    hasExpectedFile: Option.isSome(expectedText),
  }
})

/** No list of models or features comes near this. */
const maxLines = 100_000

interface Collector extends LineParser<Collector> {
  readonly stderr: string
}

/** Makes a parser that appends to `stdoutLines`, and keeps the start of stderr. */
const makeCollector = (
  stdoutLines: Array<string>,
  isReply: (line: string) => boolean,
): Collector => {
  const collectorAt = (stderr: string, finished: boolean): Collector => ({
    stderr,
    feed: ({ source, text }) => {
      if (source !== "stdout") return collectorAt(Failures.truncate(`${stderr}${text}\n`), finished)
      if (stdoutLines.length < maxLines) stdoutLines.push(text)
      return collectorAt(stderr, finished || isReply(text))
    },
    runState: { ...initialRunState, finished },
  })
  return collectorAt("", false)
}
