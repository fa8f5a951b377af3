// Runs a lane's program for something that it says of itself, and with no prompt. It is as isolated as any run.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Failures from "../lanes/Failures.js"
import * as Homes from "../lanes/Homes.js"
import { type Access, initialRunState, type Lane, type LineParser } from "../lanes/Lane.js"
import * as Guardian from "../process/Guardian.js"
import type * as Fate from "./Fate.js"
import * as Isolation from "./Isolation.js"
import * as Redaction from "./Redaction.js"
import { siteOf } from "./Site.js"
import * as Watch from "./Watch.js"

export interface Query {
  readonly file: string
  readonly args: ReadonlyArray<string>
  readonly access: Access
  readonly limit: Duration.Duration
  /** A file, from the program's home, to look for afterwards. */
  readonly proof?: string
}

export interface Reply {
  readonly ending: Fate.Ending
  readonly stdout: string
  /** Its start, not yet redacted. */
  readonly stderr: string
  readonly quote: Redaction.Quote
  readonly hasProof: boolean
  readonly cleanup: Cleanup
}

/** No list of models or features comes near this. */
const maxLines = 100_000

interface Kept extends LineParser<Kept> {
  readonly stderr: string
}

/** Puts the lines of stdout into `printed`, and keeps the start of stderr. */
const keeping = (printed: Array<string>, stderr: string): Kept => ({
  stderr,
  feed: ({ source, text }) => {
    if (source !== "stdout") return keeping(printed, Failures.opening(`${stderr}${text}\n`))
    if (printed.length < maxLines) printed.push(text)
    return keeping(printed, stderr)
  },
  runState: { ...initialRunState, finished: printed.length > 0 },
})

const observe = Effect.fnUntraced(function* (
  guarded: Redaction.QuotingCell,
  lane: Lane,
  query: Query,
) {
  const { file, args, access, limit, proof } = query
  const child = yield* Isolation.launch(guarded, lane, access, {
    file,
    args,
    stdin: "",
    follow: {},
  })
  const limits = { startup: limit, overall: limit, retry: limit, untilSignedIn: false }
  const printed: Array<string> = []
  const { ending, heard } = yield* Watch.untilKnown(child, keeping(printed, ""), limits)
  const proofText =
    proof === undefined
      ? Option.none()
      : yield* guarded.read(Path.join(Homes.inRun(guarded.folder), proof))
  const stdout = printed.join("\n")
  const { stderr } = heard.parser
  return { ending, stdout, stderr, quote: guarded.quote, hasProof: Option.isSome(proofText) }
})

export const run = Effect.fnUntraced(function* (lane: Lane, query: Query) {
  const site = yield* siteOf(lane)
  const options = { requestId: randomUUID(), grace: lane.settings.grace }
  const { outcome, cleanup } = yield* Guardian.contain(options, (guarded) =>
    observe(Redaction.around(guarded, site), lane, query),
  )
  const reply: Reply = {
    ...(yield* Either.mapLeft(outcome, withContext({ evidence: { cleanup } }))),
    cleanup,
  }
  return reply
})
