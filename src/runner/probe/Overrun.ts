// A run that is made to time out, and a look for its processes that does not rest on the guardian's word.
import { randomUUID } from "node:crypto"
import { FileSystem } from "@effect/platform/FileSystem"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import * as Schedule from "effect/Schedule"
import { withContext } from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import * as ProcStat from "../../core/ProcStat.js"
import { initialRunState, type Lane, type LineParser } from "../../lanes/Lane.js"
import * as Guardian from "../../process/Guardian.js"
import * as Marker from "../../process/Marker.js"
import { ProcessTable } from "../../process/ProcessTable.js"
import * as Attempt from "../Attempt.js"
import * as Isolation from "../Isolation.js"
import * as Run from "../Run.js"
import * as Watch from "../Watch.js"
import * as Check from "./Check.js"

const name = "timeout_cleanup"
const prompt = "Write the numbers from 1 to 1000 in words, one to a line."

// The shell stops itself after the program, so that even the quickest answer misses the deadline.
const outlasting = ["-c", '"$0" "$@"; kill -STOP $$']

interface Deaf extends LineParser<Deaf> {}

const deaf: Deaf = {
  feed: () => deaf,
  runState: initialRunState,
}

export const run = Effect.fn("Overrun.run")(function* (lane: Lane, deadline: Duration.Duration) {
  const table = yield* ProcessTable
  const requestId = randomUUID()
  const errand = yield* Run.admit(lane, { prompt }, requestId)
  const since = ProcStat.read(process.pid)?.start ?? 0
  const search = yield* Ref.make<Marker.Search>({
    ...{ requestId, uid: (yield* Host).uid, since },
    ...{ known: new Set(), sessions: new Set() },
  })
  // What was seen once stays known by its identity, though it sheds the marker.
  const look = Effect.flatMap(table.read(since), (rows) =>
    Ref.modify(search, (before) => {
      const { ours, next } = Marker.find(before, rows)
      return [ours.filter(({ alive }) => alive), next]
    }),
  )

  const overrun = Effect.fnUntraced(function* (guarded: Guardian.GuardedRun) {
    const { args, ...asked } = lane.kind.ask(
      yield* Attempt.questionOf(lane, errand),
      guarded.folder,
    )
    const command = {
      ...asked,
      file: "/bin/sh",
      args: [...outlasting, errand.binary.path, ...args],
    }
    const child = yield* Isolation.launch(guarded, lane, errand.access, command, errand.binary)
    yield* Effect.ignore(look)
    yield* Effect.forkScoped(Effect.schedule(Effect.ignore(look), Schedule.spaced("50 millis")))
    const limits = { startup: deadline, overall: deadline, retry: deadline, untilSignedIn: false }
    return { ending: (yield* Watch.untilKnown(child, deaf, limits)).ending, folder: guarded.folder }
  }, Effect.scoped)

  const { outcome, cleanup } = yield* Guardian.contain(
    { requestId, grace: lane.settings.grace },
    overrun,
  )
  const { ending, folder } = yield* Either.mapLeft(
    outcome,
    withContext({ lane: lane.name, evidence: { cleanup } }),
  )
  const left = yield* Effect.either(look)
  const seen = (yield* search).known.size
  const kept = yield* Effect.orElseSucceed((yield* FileSystem).exists(folder), () => true)

  const judge = () => {
    if (Either.isLeft(left) || seen === 0)
      return Check.fail(name, "not shown: its processes cannot be seen from here")
    if (left.right.length > 0)
      return Check.fail(name, `pid ${left.right.map(({ pid }) => pid).join(", ")} is left`)
    if (kept) return Check.fail(name, `${folder} is left`)
    if (ending._tag !== "Overdue")
      return Check.fail(name, "not shown: it ended before its deadline")
    return Check.pass(name, `processes seen: ${seen}. None is left, and no folder`)
  }
  return { check: judge(), cleanup }
}, Effect.scoped)
