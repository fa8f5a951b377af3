import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { usage, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import { expand } from "../core/Places.js"
import type { Outcome } from "../core/Result.js"
import { Git } from "../process/Git.js"
import * as Chain from "./Chain.js"
import * as Fields from "./Fields.js"
import { Inngest, unreachable } from "./Inngest.js"
import * as Look from "./Look.js"
import * as Prd from "./Prd.js"
import { projectOf } from "./Remedy.js"
import * as Repair from "./Repair.js"
import * as Services from "./Services.js"
import { Settings } from "./Settings.js"
import { historyOf } from "./Snapshot.js"
import * as Teardown from "./Teardown.js"
import { isBookkeeping } from "./Work.js"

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
    /** `null` when there was no unmerged work to keep. */
    readonly backup_branch: string | null
  },
  { readonly event_id: string; readonly plan_run: string | null }
>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<Restarted["data"]> {}
}

/** What the new loop starts from. All of it is checked before the old one is touched. */
const beginning = Effect.fnUntraced(function* (loop: Teardown.Stopped, request: Options) {
  const fs = yield* FileSystem
  const { id, place } = loop
  const project =
    request.project === undefined ? projectOf(loop) : expand(yield* Host, request.project)
  if (project === undefined) {
    return yield* usage(
      `Neither the PRD nor the events of ${id} name its project's folder. Add --project.`,
    )
  }
  const real = yield* Effect.orElseSucceed(fs.realPath(project), () => project)
  if (
    Files.isInside(place.path, real) ||
    (yield* (yield* Git).run(project, ["rev-parse", "--git-dir"])).code !== 0
  ) {
    return yield* usage(
      `${project} is not a folder of the project's own git checkout. Name one with --project.`,
    )
  }
  if (!place.isWorktree && !place.names.every(isBookkeeping)) {
    return yield* usage(
      `${place.path} is no git worktree, so no branch can keep its files. Move them away first.`,
    )
  }

  const carried = Chain.carried(historyOf(loop).events)
  const prdPath =
    request.prd ?? (typeof carried.prdPath === "string" ? carried.prdPath : "prd.json")
  const file = Path.resolve(project, prdPath)
  const onDisk = yield* Effect.isSuccess(fs.access(file))
  // A PRD that the loop wrote for itself may be nowhere but in Redis.
  const stored = onDisk || request.prd !== undefined ? undefined : Either.getOrUndefined(loop.prd)
  if (!onDisk && stored === undefined)
    return yield* usage(`There is no PRD at ${file}. Name one with --prd.`)
  return {
    data: { ...carried, loopId: id, project, prdPath: Path.relative(project, file) },
    prd: stored && Prd.afresh(stored),
  }
})

export const run = Effect.fnUntraced(function* (request: Options) {
  const inngest = yield* Inngest
  const first = yield* Teardown.stopped(yield* Look.one(request.id), yield* Settings)
  const { data, prd } = yield* beginning(first, request)
  const { loopId: loop_id, project } = data
  yield* Effect.mapError(inngest.checkEventKey, unreachable)
  yield* Teardown.consent(
    request,
    `move the work of ${loop_id} to a backup branch, and start it afresh in ${project}`,
  )

  const event = { id: `lanekeeper-${loop_id}-${randomUUID()}`, name: Chain.started, data }
  const start = Effect.fnUntraced(function* (loop: Teardown.Stopped) {
    const backup_branch = yield* Teardown.remove("loop.restart", loop, project, prd)
    const sent = yield* Effect.mapError(inngest.send(event), (why) =>
      withContext(
        unreachable(
          `${why}. The old loop is gone, and its work is kept: run this again, with --project ${project}`,
        ),
        { data: { loop_id, project, backup_branch } },
      ),
    )
    return { backup_branch, sent }
  })
  const { backup_branch, sent } = yield* Teardown.exclusively(first, start)

  const planRun = Effect.map(inngest.runsOf(sent), (runs) =>
    runs.find((run) => Chain.isPlan(run.function)),
  )
  const plan = yield* Repair.awaited(planRun, request.timeout ?? Repair.defaultPatience)
  const guidance = plan
    ? plan.status === "FAILED" && `Sent ${event.name}, but plan failed (${plan.result}).`
    : `Sent ${event.name}, but Inngest has started no run of plan.`
  const restarted: Restarted = {
    lane: null,
    data: { loop_id, project, backup_branch },
    evidence: { event_id: event.id, plan_run: plan?.id ?? null },
    ...(guidance && {
      concern: { reason: "needs_repair", guidance, command: `lanekeeper loop diagnose ${loop_id}` },
    }),
  }
  return restarted
}, Services.provide)
