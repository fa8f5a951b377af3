// The loops' folders, and the work in them. Nothing here writes.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Files from "../core/Files.js"
import { LoopId } from "./Fields.js"
import { Settings } from "./Settings.js"
import type { Folder, Seen } from "./Snapshot.js"
import * as Work from "./Work.js"

const isLoopId = Schema.is(LoopId)
const concurrency = 8
const noWork = Either.right({ commits: [], uncommitted: 0 })

const pathOf = (seen: Seen<Folder>) =>
  Either.isRight(seen) && seen.right.isWorktree ? seen.right.path : undefined

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const named = (yield* Settings).root
  // The kernel reports working folders with their links resolved.
  const root = yield* Effect.orElseSucceed(fs.realPath(named), () => named)

  const readIfPresent = (path: string) =>
    Effect.map(Files.ifPresent(fs.readFileString(path)), Option.getOrUndefined)

  const folder = Effect.fnUntraced(
    function* (id: string) {
      if (!isLoopId(id)) return yield* Effect.fail("its id is no folder's name")
      const path = Path.join(root, id)
      if (yield* Effect.isSuccess(fs.readLink(path))) return yield* Effect.fail(`${path} is a link`)
      const listed = yield* Files.ifPresent(Effect.zip(fs.readDirectory(path), fs.stat(path)))
      const [names = [], info] = Option.getOrUndefined(listed) ?? []
      const pid = names.includes("pid")
        ? Number(yield* readIfPresent(Path.join(path, "pid")))
        : undefined
      const found: Folder = {
        path,
        names,
        owner: info && Option.getOrUndefined(info.uid),
        isWorktree: names.includes(".git"),
        cancelled: names.includes("cancelled"),
        pid,
      }
      return found
    },
    Effect.timeoutFail({ duration: "10 seconds", onTimeout: () => "no answer in 10s" }),
    Effect.mapError((cause) => `Its worktree cannot be read (${Files.describe(cause)})`),
    Effect.either,
  )

  return {
    root,

    /** The loops that have a worktree or a cancel flag, which outlast a PRD. */
    ids: Files.ifPresent(fs.readDirectory(root)).pipe(
      Effect.flatMap((names) =>
        Effect.filter(
          Option.getOrElse(names, () => []).filter(isLoopId),
          (id) =>
            Effect.exists([".git", "cancelled"], (name) =>
              Effect.isSuccess(fs.access(Path.join(root, id, name))),
            ),
          { concurrency },
        ),
      ),
      Effect.timeout("10 seconds"),
      Effect.catchAll((cause) =>
        Effect.as(Effect.logWarning(`Cannot list ${root}: ${Files.describe(cause)}.`), []),
      ),
    ),

    read: Effect.fnUntraced(function* (ids: ReadonlyArray<string>) {
      const folders = yield* Effect.forEach(
        ids,
        (id) => Effect.map(folder(id), (seen) => ({ id, seen })),
        {
          concurrency,
        },
      )
      const work = yield* Work.inEach(folders.flatMap(({ seen }) => pathOf(seen) ?? []))
      return folders.map(({ id, seen }) => ({
        id,
        folder: seen,
        work: work.get(pathOf(seen)) ?? noWork,
      }))
    }),
  }
})

export class Worktrees extends Effect.Service<Worktrees>()("lanekeeper/loop/Worktrees", {
  effect: make,
}) {}
