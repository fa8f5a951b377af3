// Runs a lane's program without a prompt, to learn something such as its version or its models. A
// query is isolated and cleaned up like any other launch.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { type CleanupUnverified, withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import type { Host } from "../core/Host.js"
import * as Failures from "../lanes/Failures.js"
import * as Homes from "../lanes/Homes.js"
import { type Access, initialRunState, type Lane, type LineParser } from "../lanes/Lane.js"
import * as Guardian from "../process/Guardian.js"
import * as Deadline from "./Deadline.js"
import * as Isolation from "./Isolation.js"
import * as Monitor from "./Monitor.js"
import * as Redaction from "./Redaction.js"

export interface Query {
  readonly file: string
  readonly args: ReadonlyArray<string>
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
  { file, args, access, limit, expectedFile }: Query,
) {
  const child = yield* Isolation.start(guarded, lane, access, { file, args, stdin: "", follow: {} })
  const stdoutLines: Array<string> = []
  const limits = Deadline.singleLimit(limit)
  const { ending, parser } = yield* Monitor.watch(child, makeCollector(stdoutLines, ""), limits)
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
const makeCollector = (stdoutLines: Array<string>, stderr: string): Collector => ({
  stderr,
  feed: ({ source, text }) => {
    if (source !== "stdout") {
      return makeCollector(stdoutLines, Failures.truncate(`${stderr}${text}\n`))
    }
    if (stdoutLines.length < maxLines) stdoutLines.push(text)
    return makeCollector(stdoutLines, stderr)
  },
  runState: { ...initialRunState, finished: stdoutLines.length > 0 },
})
