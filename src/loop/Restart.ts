// `loop restart` moves a stopped loop's work to a backup branch, and starts the loop afresh.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { usage, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import { expand } from "../core/Places.js"
import type { Concern, Outcome } from "../core/Result.js"
import { Git } from "../process/Git.js"
import * as Events from "./Events.js"
import * as Fields from "./Fields.js"
import { projectOf } from "./fix/Policy.js"
import * as Safeguards from "./fix/Safeguards.js"
import * as Teardown from "./fix/Teardown.js"
import * as LoopServices from "./LoopServices.js"
import { Inngest, inngestUnreachable, type NewEvent, type Run } from "./observe/Inngest.js"
import * as Prd from "./observe/Prd.js"
import * as Snapshot from "./observe/Snapshot.js"
import { isWorkerFile } from "./observe/Worktrees.js"

export const Options = Schema.Struct({
  id: Field.argument("ID", Fields.LoopId, "A loop's id"),
  project: Field.flag("DIR", Field.Text, "The project's folder, if the PRD does not name it"),
  prd: Field.flag(
    "FILE",
    Field.Text,
    "The PRD's path in the project (the loop's own, else prd.json)",
  ),
  ...Fields.Consent.fields,
  timeout: Fields.timeout,
})
export type Options = typeof Options.Type

export type Restarted = Outcome<
  {
    readonly loop_id: string
    readonly project: string
    /** This is null if there was no unmerged work to keep. */
    readonly backup_branch: string | null
  },
  { readonly event_id: string; readonly plan_run: string | null }
>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<Restarted["data"]> {}
}

/** What the new loop starts from. */
interface NewLoop {
  readonly project: string
  readonly startEvent: NewEvent
  /** The PRD to leave in Redis, if the project has no file of it. */
  readonly newPrd: string | undefined
}

/** Finds the project's folder, which must be in its own checkout and not in the loop's worktree. */
const findProject = Effect.fnUntraced(function* (
  { snapshot, folder }: Teardown.StoppedLoop,
  given: string | undefined,
) {
  const fs = yield* FileSystem
  const host = yield* Host
  const git = yield* Git
  const project = given === undefined ? projectOf(snapshot) : expand(host, given)
  if (project === undefined) {
    return yield* usage(
      `Neither the PRD nor the events of ${snapshot.id} name its project's folder. Add --project.`,
    )
  }

  const notInCheckout = () =>
    usage(`${project} is not a folder of the project's own git checkout. Name one with --project.`)
  const realPath = yield* Effect.orElseSucceed(fs.realPath(project), () => project)
  if (Files.isInside(folder.path, realPath)) return yield* notInCheckout()
  const { code } = yield* git.run(project, ["rev-parse", "--git-dir"])
  if (code !== 0) return yield* notInCheckout()
  return project
})

/** Gives the PRD to leave in Redis, or nothing if the new loop can read its PRD from `file`. */
const findNewPrd = Effect.fnUntraced(function* (file: string, stored: Prd.Prd | undefined) {
  const fs = yield* FileSystem
  const isOnDisk = yield* Effect.isSuccess(fs.access(file))
  if (isOnDisk) return undefined
  if (stored === undefined) return yield* usage(`There is no PRD at ${file}. Name one with --prd.`)
  return Prd.resetStories(stored)
})

/** Checks all that the new loop needs, before the old one is touched. */
const prepareNewLoop = Effect.fnUntraced(function* (
  loop: Teardown.StoppedLoop,
  options: Options,
): Effect.fn.Return<NewLoop, LoopServices.LoopError, LoopServices.LoopServices> {
  const { snapshot, folder } = loop
  const project = yield* findProject(loop, options.project)
  if (!folder.isWorktree && !folder.names.every(isWorkerFile)) {
    return yield* usage(
      `${folder.path} is no git worktree, so no branch can keep its files. Move them away first.`,
    )
  }

  const parameters = Events.loopParameters(Snapshot.historyOf(snapshot).events)
  const formerPrdPath = typeof parameters.prdPath === "string" ? parameters.prdPath : "prd.json"
  const prdFile = Path.resolve(project, options.prd ?? formerPrdPath)
  // A PRD that the loop wrote for itself may be nowhere but in Redis.
  const storedPrd = options.prd === undefined ? Either.getOrUndefined(snapshot.prd) : undefined
  const newPrd = yield* findNewPrd(prdFile, storedPrd)

  const startEvent = {
    id: `lanekeeper-${snapshot.id}-${randomUUID()}`,
    name: Events.started,
    data: { ...parameters, loopId: snapshot.id, project, prdPath: Path.relative(project, prdFile) },
  }
  return { project, startEvent, newPrd }
})

const replaceLoop = Effect.fnUntraced(function* (old: Teardown.StoppedLoop, newLoop: NewLoop) {
  const inngest = yield* Inngest
  const { project, startEvent, newPrd } = newLoop
  const backup_branch = yield* Teardown.removeLoop(old, { action: "loop.restart", project, newPrd })
  const data = { loop_id: old.snapshot.id, project, backup_branch }

  const advice = `The old loop is gone, and its work is kept: run this again, with --project ${project}`
  const inngestEventId = yield* inngest.send(startEvent).pipe(
    Effect.mapError(({ message }) => inngestUnreachable(`${message}. ${advice}`)),
    Effect.mapError(withContext({ data })),
  )
  return { data, inngestEventId }
})

const findPlanRun = Effect.fnUntraced(function* (inngestEventId: string) {
  const inngest = yield* Inngest
  const runs = yield* inngest.runsOfEvent(inngestEventId)
  return Arr.findFirst(runs, (run) => Events.isPlan(run.function))
})

const concernAbout = (id: string, planRun: Run | undefined): Concern | undefined => {
  const concern = (problem: string): Concern => ({
    reason: "needs_repair",
    guidance: `Sent ${Events.started}, but ${problem}.`,
    command: `lanekeeper loop diagnose ${id}`,
  })
  if (planRun === undefined) return concern("Inngest has started no run of plan")
  return planRun.status === "FAILED" ? concern(`plan failed (${planRun.result})`) : undefined
}

const restartLoop = Effect.fnUntraced(function* (options: Options) {
  const inngest = yield* Inngest
  const { id, timeout = Fields.defaultTimeout } = options

  const first = yield* Snapshot.takeOne(id)
  const stopped = yield* Teardown.requireStopped(first)
  const newLoop = yield* prepareNewLoop(stopped, options)
  yield* Effect.mapError(inngest.checkEventKey, ({ message }) => inngestUnreachable(message))
  yield* Teardown.requireConsent(
    options,
    `move the work of ${id} to a backup branch, and start it afresh in ${newLoop.project}`,
  )

  const { data, inngestEventId } = yield* Teardown.ifStillStopped(first, (old) =>
    replaceLoop(old, newLoop),
  )

  const found = yield* Safeguards.poll(findPlanRun(inngestEventId), timeout)
  const planRun = Option.getOrUndefined(found)
  const evidence = { event_id: newLoop.startEvent.id, plan_run: planRun?.id ?? null }
  const concern = concernAbout(id, planRun)
  return { lane: null, data, evidence, ...(concern && { concern }) }
})

export const run = (
  options: Options,
): Effect.Effect<Restarted, LoopServices.LoopError, LoopServices.Dependencies> =>
  LoopServices.provide(restartLoop(options))
