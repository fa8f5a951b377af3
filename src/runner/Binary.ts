// A lane's program as a file on disk: where it is, and what tells one build of it from another.
import { createHash } from "node:crypto"
import { constants } from "node:fs"
import { access, stat } from "node:fs/promises"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Stream from "effect/Stream"
import { LaneUnavailable } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Redact from "../core/Redact.js"
import type { Lane } from "../lanes/Lane.js"
import * as Programs from "../lanes/Programs.js"

/** Gives the absolute path of the lane's program. */
export const locate = Effect.fnUntraced(function* (
  lane: Lane,
): Effect.fn.Return<string, LaneUnavailable, Host | FileSystem> {
  const name = lane.settings.command?.[0] ?? lane.settings.bin ?? lane.kind.program
  if (Path.isAbsolute(name)) return yield* checkExecutable(lane, name)

  const found = yield* findOnPath(name)
  if (Option.isSome(found)) return found.value
  const error = notFound(
    lane,
    name,
    (shown) => `${shown} is not on PATH, which is short under cron`,
  )
  return yield* name === lane.kind.program ? failWithOtherAgents(error) : error
})

const findOnPath = (name: string): Effect.Effect<Option.Option<string>, never, Host> =>
  Effect.flatMap(Host, ({ env }) => {
    const candidates = (env.PATH ?? "")
      .split(Path.delimiter)
      // A relative entry on PATH would let the working folder choose the program.
      .filter((folder) => Path.isAbsolute(folder))
      .map((folder) => Path.join(folder, name))
    return Effect.findFirst(candidates, isExecutableFile)
  })

/** The full path of each agent CLI that is on PATH, by the name of its kind. */
export const findAgents: Effect.Effect<Readonly<Record<string, string>>, never, Host> = Effect.map(
  Effect.all(Record.map(Programs.byKind, ({ program }) => findOnPath(program))),
  Record.getSomes,
)

/** A newcomer may have another CLI than the default one, and need not install anything. */
const failWithOtherAgents = (error: LaneUnavailable): Effect.Effect<never, LaneUnavailable, Host> =>
  Effect.flatMap(findAgents, (found) => {
    const [first, ...more] = Object.keys(found)
    if (first === undefined) return error
    const names = new Intl.ListFormat("en-GB").format([first, ...more])
    const others = `This machine has ${names}: add --lane ${first}, or set default_lanes, as \`lanekeeper init\` does.`
    const command = error.command ?? "lanekeeper init"
    return new LaneUnavailable({ ...error, guidance: `${error.guidance} ${others}`, command })
  })

/**
 * Gives a cheap value that changes whenever the content may have. A writer can put back a file's
 * modification time, but not its change time.
 */
export const identityOf = (path: string): Effect.Effect<string, LaneUnavailable> =>
  Effect.tryPromise({ try: () => stat(path, { bigint: true }), catch: unreadable(path) }).pipe(
    Effect.map(({ dev, ino, size, mtimeNs, ctimeNs }) =>
      [dev, ino, size, mtimeNs, ctimeNs].join(":"),
    ),
  )

export const sha256Of = Effect.fn("Binary.sha256Of")(function* (
  path: string,
): Effect.fn.Return<string, LaneUnavailable, FileSystem> {
  const fs = yield* FileSystem
  const hash = createHash("sha256")
  yield* fs.stream(path, { chunkSize: 1024 * 1024 }).pipe(
    Stream.runForEach((bytes) => Effect.sync(() => hash.update(bytes))),
    Effect.mapError(unreadable(path)),
  )
  return hash.digest("hex")
})

/** Whether the file is a script, which may only start the real program. */
export const isScript = Effect.fnUntraced(function* (
  path: string,
): Effect.fn.Return<boolean, LaneUnavailable, FileSystem> {
  const fs = yield* FileSystem
  const start = yield* fs
    .stream(path, { bytesToRead: 2 })
    .pipe(Stream.decodeText(), Stream.mkString, Effect.mapError(unreadable(path)))
  return start === "#!"
})

/** The command that installs or upgrades the lane's program, if we know one. */
export const installCommand = (lane: Lane): string | null =>
  Programs.forProgram(lane.kind.program)?.install ?? null

const checkExecutable = Effect.fnUntraced(function* (lane: Lane, path: string) {
  if (yield* isExecutableFile(path)) return path
  const fs = yield* FileSystem
  const exists = yield* Effect.orElseSucceed(fs.exists(path), () => false)
  if (!exists) return yield* notFound(lane, path, (shown) => `There is no file at ${shown}`)
  return yield* new LaneUnavailable({
    reason: "spawn_failed",
    guidance: `Cannot use ${path}: it is not an executable file.`,
  })
})

const isExecutableFile = (path: string) =>
  Effect.tryPromise(async () => {
    await access(path, constants.X_OK)
    const info = await stat(path)
    return info.isFile()
  }).pipe(Effect.orElseSucceed(() => false))

/** The configured name may hold a secret, so `describeProblem` is given a redacted one. */
const notFound = (lane: Lane, name: string, describeProblem: (shownName: string) => string) => {
  const shown = Redact.program(name)
  const remedy =
    lane.settings.command === undefined
      ? `Install ${lane.kind.program}, or set lanes.${lane.name}.bin to its full path.`
      : `Install it, or set lanes.${lane.name}.command[0] to its full path.`
  return new LaneUnavailable({
    reason: `${lane.kind.program}_not_found`,
    guidance: [`${describeProblem(shown.name)}.`, remedy, ...shown.advice].join(" "),
    command: installCommand(lane),
  })
}

const unreadable = (path: string) => (cause: unknown) =>
  new LaneUnavailable({
    reason: "spawn_failed",
    guidance: `Cannot use ${path}: ${Files.describeError(cause)}.`,
    cause,
  })
