// A lane's program on disk: where it is, and what tells one build of it from another.
import { createHash } from "node:crypto"
import { constants } from "node:fs"
import { access, stat } from "node:fs/promises"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { LaneUnavailable } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Redact from "../core/Redact.js"
import type { Lane } from "../lanes/Lane.js"
import * as Programs from "../lanes/Programs.js"

const unusable = (path: string) => (cause: unknown) =>
  new LaneUnavailable({
    reason: "spawn_failed",
    guidance: `Cannot use ${path}: ${Files.describe(cause)}.`,
  })

const isProgram = (path: string) =>
  Effect.tryPromise(async () => {
    await access(path, constants.X_OK)
    return (await stat(path)).isFile()
  }).pipe(Effect.orElseSucceed(() => false))

export const locate = Effect.fnUntraced(function* (lane: Lane) {
  const { env } = yield* Host
  const fs = yield* FileSystem
  const name = lane.settings.command?.[0] ?? lane.settings.bin ?? lane.kind.program
  const [what, key] =
    lane.settings.command === undefined ? [lane.kind.program, "bin"] : ["it", "command[0]"]
  const shown = Redact.program(name)
  const notFound = (problem: string) =>
    new LaneUnavailable({
      reason: `${lane.kind.program}_not_found`,
      guidance: [
        `${problem}. Install ${what}, or set lanes.${lane.name}.${key} to its full path.`,
        ...shown.advice,
      ].join(" "),
      command: Programs.of(lane.kind.program)?.install ?? null,
    })

  if (Path.isAbsolute(name)) {
    if (yield* isProgram(name)) return name
    const exists = yield* Effect.orElseSucceed(fs.exists(name), () => false)
    return yield* exists
      ? unusable(name)("it is not an executable file")
      : notFound(`There is no file at ${shown.name}`)
  }
  // A relative entry on PATH would let the working folder choose the program.
  const folders = (env.PATH ?? "").split(Path.delimiter).filter((folder) => Path.isAbsolute(folder))
  const found = yield* Effect.findFirst(
    folders.map((folder) => Path.join(folder, name)),
    isProgram,
  )
  return yield* Effect.mapError(found, () =>
    notFound(`${shown.name} is not on PATH, which is short under cron`),
  )
})

/** Changes whenever the content may have: a writer can put back the modification time, but not the change time. */
export const identityOf = (path: string): Effect.Effect<string, LaneUnavailable> =>
  Effect.map(
    Effect.tryPromise({ try: () => stat(path, { bigint: true }), catch: unusable(path) }),
    ({ dev, ino, size, mtimeNs, ctimeNs }) => [dev, ino, size, mtimeNs, ctimeNs].join(":"),
  )

export const sha256Of = Effect.fn("Binary.sha256Of")(function* (path: string) {
  const hash = createHash("sha256")
  yield* (yield* FileSystem).stream(path, { chunkSize: 1 << 20 }).pipe(
    Stream.runForEach((bytes) => Effect.sync(() => hash.update(bytes))),
    Effect.mapError(unusable(path)),
  )
  return hash.digest("hex")
})
