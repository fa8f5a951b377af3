// Finds out what came of an event that we sent. Inngest accepts an event even if no function
// listens to it, and a run ends well even if its merge has failed, so each claim here rests on
// other proof.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { ResourceFailed } from "../../core/Errors.js"
import * as Events from "../Events.js"
import { Inngest, type InngestFailed } from "../observe/Inngest.js"
import type { NewEvent, Run } from "../observe/InngestReplies.js"
import * as LoopRedis from "../observe/LoopRedis.js"
import type { Sources } from "../observe/Snapshot.js"
import { Worktrees } from "../observe/Worktrees.js"
import * as States from "../States.js"

export interface Sent {
  readonly loopId: string
  readonly project: string
  readonly event: NewEvent
  /** Inngest's own id for the event. */
  readonly inngestId: string
  /** A time before it was sent. */
  readonly at: number
}

export interface Reaction {
  readonly worked: boolean
  /** Plan took no story, and finished the loop. */
  readonly merged?: boolean
  /** A clause, with no final full stop. */
  readonly detail: string
  /** What a person should run, if it did not work. */
  readonly command?: string | undefined
}

type Finding = Effect.Effect<Option.Option<Reaction>, ResourceFailed | InngestFailed, Sources>

export const findPlanRun = (sent: Sent): Effect.Effect<Run | undefined, InngestFailed, Inngest> =>
  Inngest.pipe(
    Effect.flatMap((inngest) => inngest.runsOfEvent(sent.inngestId)),
    Effect.map((runs) => runs.find((run) => Events.isPlan(run.function))),
  )

const findNextEvent = Effect.fnUntraced(function* (name: string, { loopId, at }: Sent) {
  const inngest = yield* Inngest
  const { items } = yield* inngest.events(name, at)
  return items.find(({ data }) => data.loopId === loopId)
})

const describeEnd = (stage: string, { status, result }: Run) =>
  `${stage}'s run ${status.toLowerCase()} (${result ?? "no result"})`

/** Waits for the run that merges, and then believes only git. */
const findMerge = Effect.fnUntraced(function* (sent: Sent) {
  const inngest = yield* Inngest
  const worktrees = yield* Worktrees
  const completed = yield* findNextEvent(Events.completed, sent)
  const runs = completed ? yield* inngest.runsOfEvent(completed.id) : []
  const run = runs.find((run) => Events.isComplete(run.function))
  if (run?.endedAt === undefined) return Option.none()

  const found = yield* worktrees.findUnmerged(sent.project, [sent.loopId])
  if (Either.isLeft(found)) return Option.none()
  const [branch] = found.right
  if (branch !== undefined) {
    const { detail, command } = States.unmerged(`${describeEnd("complete", run)}.`, [branch])
    return Option.some({ worked: false, detail: detail.slice(0, -1), command })
  }
  const caveat = run.pushFailed ? ", but its push failed" : ""
  return Option.some({
    worked: true,
    merged: true,
    detail: `${Events.branchOf(sent.loopId)} is merged${caveat}`,
  })
})

const finishingResults = ["complete", "max_iterations_reached"]

/** Gives `None` while nothing is proven. The proof is plan's claim, its dispatch, or the merge. */
export const findReaction = (sent: Sent): Finding =>
  Effect.gen(function* () {
    const [stored] = yield* LoopRedis.readLoops([sent.loopId])
    const claim = stored?.claims.find(({ token }) => token === `event:${sent.event.id}`)
    if (claim !== undefined) {
      return Option.some({ worked: true, detail: `plan claimed story ${claim.story}` })
    }

    const run = yield* findPlanRun(sent)
    if (run?.endedAt === undefined) return Option.none()
    const { status, result } = run
    if (status !== "COMPLETED" || (result !== undefined && !finishingResults.includes(result))) {
      const worked = status === "COMPLETED" && result === "dispatched"
      return Option.some({ worked, detail: describeEnd("plan", run) })
    }

    // A server need not give a run's result.
    const dispatched = result ? undefined : yield* findNextEvent(Events.dispatched, sent)
    if (dispatched === undefined) return yield* findMerge(sent)
    return Option.some({ worked: true, detail: `plan sent ${dispatched.name}` })
  })
