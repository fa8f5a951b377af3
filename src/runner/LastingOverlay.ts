// Builds an overlay that stays in the state folder, for a program that cannot live in a temporary
// one. Codex remembers each session by its whole path, and its sandbox may write all of TMPDIR.
// Runs of one lane share the folder, so each step here is safe beside another process's.
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Order from "effect/Order"
import type * as Scope from "effect/Scope"
import type * as Credential from "../core/Credential.js"
import type { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Link } from "../core/ProcessSpec.js"
import type { Overlay } from "../lanes/WithTools.js"
import * as SavedTokens from "../process/SavedTokens.js"
import { StateFolder } from "../state/StateFolder.js"

/** An overlay of one folder, whose replaced files lie directly in it. */
export interface LastingOverlay extends Overlay {
  readonly base: string
  readonly lasting: NonNullable<Overlay["lasting"]>
}

type Step = Effect.Effect<void, PlatformError, FileSystem>

const linkIfAbsent = (target: string, path: string): Step =>
  Effect.flatMap(FileSystem, (fs) => fs.symlink(target, path)).pipe(
    Effect.catchIf(
      (error) => error._tag === "SystemError" && error.reason === "AlreadyExists",
      () => Effect.void,
    ),
  )

/** A file that was saved over its link would hide the user's from then on. The newer one stays. */
const restoreLink = Effect.fnUntraced(function* (target: string, path: string) {
  const fs = yield* FileSystem
  if (yield* Effect.isSuccess(fs.readLink(path))) return
  const [own, users] = yield* Effect.all([fs.stat(path), fs.stat(target)])
  if (own.type !== "File" || users.type !== "File") return
  const isNewer = Option.getOrder(Order.Date)(own.mtime, users.mtime) > 0
  if (isNewer) yield* Files.replace(yield* fs.realPath(target), yield* fs.readFile(path))
  yield* fs.remove(path, { force: true })
})

/** Links the user's entries, and removes the links to those that the user no longer has. */
const mirror = Effect.fnUntraced(function* (base: string, folder: string, own: Array<string>) {
  const fs = yield* FileSystem
  const isUsers = (name: string) => !own.includes(name)
  const names = (yield* fs.readDirectory(base)).filter(isUsers)
  for (const name of names) {
    const [target, path] = [Path.join(base, name), Path.join(folder, name)]
    yield* Files.ifPresent(restoreLink(target, path))
    yield* linkIfAbsent(target, path)
  }

  for (const name of (yield* fs.readDirectory(folder)).filter(isUsers)) {
    const path = Path.join(folder, name)
    const target = yield* Effect.option(fs.readLink(path))
    const isStale = Option.contains(target, Path.join(base, name)) && !names.includes(name)
    if (isStale) yield* fs.remove(path, { force: true })
  }
})

/** A sign-in inside the overlay puts a file in the link's place, which belongs in the lane's own. */
const saveToken = Effect.fnUntraced(function* (link: Link) {
  const state = yield* StateFolder
  const folder = Path.dirname(link.path)
  for (const { path, kept_at, cause } of SavedTokens.finish([link], folder, state.pathOf("."))) {
    yield* Effect.logWarning(
      `A new token was not saved in ${path} (${cause}). It is in ${kept_at}.`,
    )
  }
})

/** Gives the overlay's path. Close the scope after the child has ended. */
export const make = Effect.fnUntraced(function* (
  lane: string,
  { base, files = {}, login, lasting }: LastingOverlay,
  credentialFields: Credential.Fields | undefined,
): Effect.fn.Return<string, ResourceFailed, StateFolder | Scope.Scope> {
  const state = yield* StateFolder
  // Another choice of files gets another folder, so that a run never sees its account change.
  const choice = Files.sha256(JSON.stringify([base, Object.keys(files), login]))
  const name = `homes/${lane}-${choice.slice(0, 12)}`
  const folder = state.pathOf(name)
  const link: Link | undefined = login && {
    _tag: "Link",
    path: Path.join(folder, login.path),
    target: login.target,
    credentialFields,
  }
  if (link !== undefined) yield* Effect.acquireRelease(saveToken(link), () => saveToken(link))

  const fill = Effect.gen(function* () {
    const fs = yield* FileSystem
    for (const path of [
      folder,
      ...lasting.sharedFolders.map((shared) => Path.join(base, shared)),
    ]) {
      yield* fs.makeDirectory(path, { recursive: true, mode: 0o700 })
    }
    for (const [path, text] of Object.entries(files)) {
      yield* Files.replace(Path.join(folder, path), text)
    }
    if (link !== undefined) yield* linkIfAbsent(link.target, link.path)
    yield* mirror(base, folder, [...Object.keys(files), ...(login ? [login.path] : [])])
  })
  yield* state.use(name, () => fill)
  return folder
})
