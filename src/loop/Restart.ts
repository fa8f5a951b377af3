// `loop restart` moves a stopped loop's work to a backup branch, and starts the loop afresh.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Durations from "../core/Durations.js"
import { ResourceFailed, usage, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { expand } from "../core/Places.js"
import type { Concern, Outcome } from "../core/Result.js"
import { Git } from "../process/Git.js"
import * as Events from "./Events.js"
import * as Fields from "./Fields.js"
import * as Confirm from "./fix/Confirm.js"
import * as FailedTargets from "./fix/FailedTargets.js"
import * as Safeguards from "./fix/Safeguards.js"
import * as Teardown from "./fix/Teardown.js"
import * as LoopServices from "./LoopServices.js"
import { Inngest, inngestUnreachable } from "./observe/Inngest.js"
import type { NewEvent } from "./observe/InngestReplies.js"
import * as Prd from "./observe/Prd.js"
import * as Snapshot from "./observe/Snapshot.js"

export const Options = Schema.Struct({
  id: Field.argument("ID", Fields.LoopId, "A loop's id"),
  project: Field.flag("DIR", Field.Text, "The project's folder, if the loop does not name it"),
  prd: Field.flag(
    "FILE",
    Field.Text,
    "The path of its task list in the project (the loop's own, else prd.json)",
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
  readonly prdFile: string
  /** What to write to that file, if the PRD is nowhere but in Redis. */
  readonly newPrd: string | undefined
  /** Plan will write a new PRD from the loop's goal over that file. */
  readonly replacesPrd: boolean
}

/** Finds the project's folder, which must be in its own checkout and not in the loop's worktree. */
const findProject = Effect.fnUntraced(function* (
  { snapshot, folder }: Teardown.StoppedLoop,
  given: string | undefined,
) {
  const fs = yield* FileSystem
  const host = yield* Host
  const git = yield* Git
  const project = given === undefined ? Snapshot.projectOf(snapshot) : expand(host, given)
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

/** The options of the old loop's start that still hold. */
const carriedOptions = (snapshot: Snapshot.Snapshot, project: string, options: Options) => {
  const { events } = Snapshot.historyOf(snapshot)
  const former = { ...Events.startOptions(events), ...Events.loopParameters(events) }
  const outdated = [
    // With a goal, plan writes a new PRD over the file.
    ...(options.prd === undefined ? [] : ["goal"]),
    ...(project === former.project ? [] : ["workDir"]),
  ]
  return Record.filter(former, (_, name) => !outdated.includes(name))
}

/** Refuses a PRD in which plan would find nothing to do, because it would then merge and push. */
const requireStoryToTake = Effect.fnUntraced(function* (
  file: string,
  text: string,
  project: string,
  limit: number,
) {
  const prd = yield* Either.mapLeft(Prd.parse(text, file), ({ message }) => usage(`${message}.`))
  const pending = Prd.pendingStories(prd)
  const failedTargets = yield* FailedTargets.find(project)
  const hasStory = pending.some(({ id }) => !failedTargets.has(id))
  if (hasStory && prd.stories.length - pending.length < limit) return
  const problem = hasStory
    ? `reached maxIterations (${limit}) already`
    : "no pending story that plan would take (one that a finished loop left needs a new id)"
  return yield* usage(
    `${file} has ${problem}, so the new loop would merge and push at once. Edit it, or name another with --prd.`,
  )
})

/** Checks all that the new loop needs, before the old one is touched. */
const prepareNewLoop = Effect.fnUntraced(function* (
  loop: Teardown.StoppedLoop,
  options: Options,
): Effect.fn.Return<NewLoop, LoopServices.LoopError, LoopServices.LoopServices> {
  const fs = yield* FileSystem
  const { snapshot } = loop
  const project = yield* findProject(loop, options.project)
  const carried = carriedOptions(snapshot, project, options)
  const formerPrdPath = typeof carried.prdPath === "string" ? carried.prdPath : "prd.json"
  const prdFile = Path.resolve(project, options.prd ?? formerPrdPath)
  const startEvent = {
    id: `lanekeeper-${snapshot.id}-${randomUUID()}`,
    name: Events.started,
    data: { ...carried, loopId: snapshot.id, project, prdPath: Path.relative(project, prdFile) },
  }

  // Plan reads the file and never Redis, unless it has a goal to write a new one from.
  const isOnDisk = yield* Effect.isSuccess(fs.access(prdFile))
  const mayWrite = !isOnDisk && options.prd === undefined && Files.isInside(project, prdFile)
  const stored = mayWrite ? Either.getOrUndefined(snapshot.prd) : undefined
  const newPrd = stored && Prd.resetStories(stored)
  if (!carried.goal) {
    if (!isOnDisk && newPrd === undefined)
      return yield* usage(`There is no PRD at ${prdFile}. Name one with --prd.`)
    const text = newPrd ?? (yield* Input.fromFile(prdFile))
    const name = newPrd === undefined ? prdFile : `The PRD of ${snapshot.id}`
    yield* requireStoryToTake(name, text, project, Events.maxIterations(carried))
  }
  return { project, startEvent, prdFile, newPrd, replacesPrd: isOnDisk && Boolean(carried.goal) }
})

const writePrd = Effect.fnUntraced(function* (file: string, text: string) {
  const fs = yield* FileSystem
  yield* fs.makeDirectory(Path.dirname(file), { recursive: true }).pipe(
    // A person may have made the file while we waited for their consent.
    Effect.zipRight(fs.writeFileString(file, text, { flag: "wx" })),
    Effect.mapError((cause) => {
      const guidance = `Cannot write ${file} (${Files.describeError(cause)}). Nothing was deleted.`
      return new ResourceFailed({ reason: "write_failed", guidance, cause })
    }),
  )
})

const replaceLoop = Effect.fnUntraced(function* (old: Teardown.StoppedLoop, newLoop: NewLoop) {
  const inngest = yield* Inngest
  const { project, startEvent: event, prdFile, newPrd } = newLoop
  if (newPrd !== undefined) yield* writePrd(prdFile, newPrd)
  const backup_branch = yield* Teardown.removeLoop(old, { action: "loop.restart", project })
  const data = { loop_id: old.snapshot.id, project, backup_branch }

  const advice = `The old loop is gone, and its work is kept: run this again, with --project ${project}`
  const at = yield* Clock.currentTimeMillis
  const inngestId = yield* inngest.send(event).pipe(
    Effect.mapError(({ message }) => inngestUnreachable(`${message}. ${advice}`)),
    Effect.mapError(withContext({ data })),
  )
  return { data, sent: { loopId: data.loop_id, project, event, inngestId, at } }
})

/** A run of plan proves nothing, because it may still fail. Its claim on a story does. */
const confirmStart = Effect.fnUntraced(function* (sent: Confirm.Sent, timeout: Duration.Duration) {
  const reaction = yield* Safeguards.poll(Confirm.findReaction(sent), timeout)
  const planRun = yield* Effect.orElseSucceed(Confirm.findPlanRun(sent), () => undefined)
  const evidence = { event_id: sent.event.id, plan_run: planRun?.id ?? null }
  if (Option.exists(reaction, ({ worked, merged }) => worked && !merged)) return { evidence }

  const silence = planRun
    ? `plan has claimed no story in ${Durations.format(timeout)}. It may still be installing`
    : "Inngest has started no run of plan"
  const concern: Concern = {
    reason: "needs_repair",
    guidance: `Sent ${Events.started}, but ${Option.getOrUndefined(reaction)?.detail ?? silence}.`,
    command: `lanekeeper loop diagnose ${sent.loopId}`,
  }
  return { evidence, concern }
})

const restartLoop = Effect.fnUntraced(function* (options: Options) {
  const inngest = yield* Inngest
  const { id, timeout = Fields.defaultTimeout } = options

  const first = yield* Effect.flatMap(Snapshot.takeOne(id), Snapshot.withStart)
  const stopped = yield* Teardown.requireStopped(first)
  yield* Teardown.requireKeepable(stopped)
  const newLoop = yield* prepareNewLoop(stopped, options)
  yield* Effect.mapError(inngest.checkEventKey, ({ message }) => inngestUnreachable(message))
  const overPrd = newLoop.replacesPrd ? `, with a new PRD written over ${newLoop.prdFile}` : ""
  yield* Teardown.requireConsent(
    options,
    `move the work of ${id} to a backup branch, and start it afresh in ${newLoop.project}${overPrd}`,
  )

  const { data, sent } = yield* Teardown.ifStillStopped(first, (old) => replaceLoop(old, newLoop))
  return { lane: null, data, ...(yield* confirmStart(sent, timeout)) }
})

export const run = (
  options: Options,
): Effect.Effect<Restarted, LoopServices.LoopError, LoopServices.Dependencies> =>
  LoopServices.provide(restartLoop(options))
