// Moves the checkout to a later commit in a way that can be cut short at any point.
//
// `git merge` writes files in place, and after a crash nobody could tell its half-written file from a person's edit.
// So git writes the new files into a staging folder, and we rename each into place. Every file is then whole, and its
// absence from the staging folder shows that it was placed. `git merge` comes last, and only has to move the branch.
import { lstatSync, mkdirSync, readFileSync, renameSync, rmdirSync } from "node:fs"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import { orUndefined } from "../../core/Try.js"
import { complaint } from "../../process/Git.js"
import * as WikiFolder from "../WikiFolder.js"
import * as Checkout from "./Checkout.js"
import * as Trees from "./Trees.js"

/** It is on disk from before the first file is changed until the branch has moved. */
const Journal = Schema.Struct({
  v: Schema.Literal(1),
  branch: Schema.String,
  from: Schema.optional(Schema.String),
  to: Schema.String,
  /** The files that were in the staging folder when the renaming began. */
  placing: Schema.Array(Schema.String),
})
type Journal = typeof Journal.Type

const journalOf = ({ gitFolder }: Checkout.Checkout) =>
  Path.join(gitFolder, "lanekeeper-fast-forward.json")

const saveJournal = (checkout: Checkout.Checkout, journal: Journal) =>
  Effect.mapError(
    Files.replace(journalOf(checkout), JSON.stringify(journal), { durable: true }),
    WikiFolder.writeFailed(journalOf(checkout)),
  )

const remove = (path: string) =>
  Effect.mapError(
    Effect.flatMap(FileSystem, (fs) => fs.remove(path, { recursive: true, force: true })),
    WikiFolder.writeFailed(path),
  )

// It lies in the wiki because the git folder may be on another file system. No commit can hold a path with its own id.
const stagingOf = ({ wiki }: Checkout.Checkout, to: string) =>
  Path.join(wiki, `.lanekeeper-${to}.tmp`)
const stagedFile = (staging: string, path: string) => `${staging}/files/${path}`

const removeStaging = Effect.fnUntraced(function* ({ wiki }: Checkout.Checkout) {
  const fs = yield* FileSystem
  const names = yield* Effect.mapError(fs.readDirectory(wiki), WikiFolder.writeFailed(wiki))
  for (const name of names.filter(Files.isDraft)) yield* remove(Path.join(wiki, name))
})

const infoOf = (file: string) => orUndefined(() => lstatSync(file, { throwIfNoEntry: false }))

/** It changes whenever the file does. A folder counts as no file. */
const stampOf = (file: string): string | undefined => {
  const info = infoOf(file)
  return info && !info.isDirectory()
    ? `${info.ino} ${info.size} ${info.mtimeMs} ${info.ctimeMs}`
    : undefined
}

const blocked = ({ wiki }: Checkout.Checkout, why: string) =>
  Checkout.refuse(`Cannot bring ${wiki} up to date, and nothing in it was lost. ${why}`)

const inTheWay = (checkout: Checkout.Checkout, path: string) =>
  blocked(
    checkout,
    `The remote changed ${path}, and so has someone here. Commit it or move it away, then retry.`,
  )

const git = Effect.fnUntraced(function* (checkout: Checkout.Checkout, args: ReadonlyArray<string>) {
  const done = yield* checkout.run(args)
  if (done.code !== 0) return yield* blocked(checkout, `git says: ${complaint(done)}.`)
})

/** Makes the checkout's index agree with `files` at these paths. */
const record = (
  checkout: Checkout.Checkout,
  files: Trees.Files,
  paths: ReadonlyArray<string>,
  to: string,
) => {
  const noFile = `0 ${"0".repeat(to.length)}`
  const stdin = paths.map((path) => `${files.get(path) ?? noFile}\t${path}\0`).join("")
  return paths.length === 0
    ? Effect.void
    : checkout.text(["update-index", "-z", "--index-info"], { stdin })
}

/** Until the index has the files' times, git's plumbing takes them for changed. */
const refresh = (checkout: Checkout.Checkout) => checkout.run(["update-index", "-q", "--refresh"])

/** Has git write these files of the commit, through the user's filters and with their line endings. */
const stage = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  to: string,
  paths: ReadonlyArray<string>,
) {
  const staging = stagingOf(checkout, to)
  const ignoreAll = Files.replace(Path.join(staging, ".gitignore"), "*\n")
  yield* Effect.mapError(ignoreAll, WikiFolder.writeFailed(staging))
  const { env } = yield* Checkout.scratch(checkout)
  yield* checkout.text(["read-tree", to], { env })
  const stdin = paths.map((path) => `${path}\0`).join("")
  yield* checkout.text(["checkout-index", `--prefix=${stagedFile(staging, "")}`, "-z", "--stdin"], {
    env,
    stdin,
  })
}, Effect.scoped)

/** Renames a staged file into the wiki, through no link. False if what is there no longer has that stamp. */
const place = (wiki: string, staging: string, path: string, stamp: string | undefined): boolean => {
  let folder = wiki
  for (const name of path.split("/").slice(0, -1)) {
    folder = Path.join(folder, name)
    const info = infoOf(folder)
    if (info === undefined) mkdirSync(folder)
    else if (!info.isDirectory()) return false
  }
  const file = Path.join(wiki, path)
  if (infoOf(file)?.isDirectory()) rmdirSync(file)
  if (stampOf(file) !== stamp) return false
  renameSync(stagedFile(staging, path), file)
  return true
}

/** Asks git whether it would merge, before any file is changed. */
const checkWay = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  before: Trees.Files,
  after: Trees.Files,
  to: string,
) {
  const needsSignature =
    (yield* checkout.ask(["config", "--bool", "merge.verifySignatures"])) === "true"
  if (needsSignature && (yield* checkout.run(["verify-commit", to])).code !== 0) {
    return yield* blocked(
      checkout,
      `merge.verifySignatures is set, and commit ${to} has no good signature.`,
    )
  }
  const index = yield* Trees.staged(checkout)
  const done = Trees.differences(before, after).filter(
    (path) => index.get(path) === after.get(path),
  )
  const { env } = yield* Checkout.scratch(checkout)
  const soFar = yield* Trees.write(checkout, Trees.withFiles(before, after, done), env)
  yield* refresh(checkout)
  yield* git(checkout, ["read-tree", "--dry-run", "-m", "-u", soFar, to])
}, Effect.scoped)

const isSubmodule = (entry: string | undefined) => entry?.startsWith("160000") === true

/** Stages the new files, and checks that nobody's work is in their way. No file of the wiki is changed. */
const prepare = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  from: string | undefined,
  to: string,
) {
  const { wiki } = checkout
  const before = yield* Trees.filesOf(checkout, from)
  const after = yield* Trees.filesOf(checkout, to)
  const index = yield* Trees.staged(checkout)
  // Where the index has another version, the file was placed by an earlier run, or git refuses below.
  const pending = Trees.differences(before, after).filter(
    (path) => index.get(path) === before.get(path) && !isSubmodule(after.get(path)),
  )
  const incoming = pending.filter((path) => after.has(path))
  yield* stage(checkout, to, incoming)

  const stamps = new Map(
    pending.filter((path) => before.has(path)).map((path) => [path, stampOf(`${wiki}/${path}`)]),
  )
  const isUpToDate = Effect.fnUntraced(function* (path: string) {
    const found = yield* WikiFolder.look(wiki, path)
    const staged = stagedFile(stagingOf(checkout, to), path)
    const mode = infoOf(staged)?.mode
    const isAlike = typeof found !== "string" && mode === infoOf(`${wiki}/${path}`)?.mode
    return (
      isAlike && (yield* WikiFolder.inOneStep(staged, () => found.equals(readFileSync(staged))))
    )
  })
  // git would take such a file for a change of someone's, though nothing of it can be lost.
  const upToDate = new Set(yield* Effect.filter(incoming, isUpToDate))
  yield* record(checkout, after, [...upToDate], to)

  yield* checkWay(checkout, before, after, to)
  const removing = pending.filter((path) => !after.has(path))
  return {
    before,
    after,
    stamps,
    removing,
    placing: incoming.filter((path) => !upToDate.has(path)),
  }
})

const replacesFolder = (before: Trees.Files, after: Trees.Files) =>
  [...before.keys()].some((path) =>
    [...path.matchAll(/\//g)].some(({ index }) => after.has(path.slice(0, index))),
  )

/** Moves the checkout from its commit `from` to the descendant `to`. It refuses to overwrite anyone's change. */
export const run = Effect.fn("FastForward.run")(function* (
  checkout: Checkout.Checkout,
  from: string | undefined,
  to: string,
): Effect.fn.Return<void, ResourceFailed, FileSystem> {
  const { wiki, branch } = checkout
  const { before, after, stamps, removing, placing } = yield* prepare(checkout, from, to).pipe(
    Effect.tap(({ placing }) => saveJournal(checkout, { v: 1, branch, from, to, placing })),
    Effect.onError(() => Effect.ignoreLogged(removeStaging(checkout))),
  )

  // Removals come first, because a folder may take a file's name, or a file a folder's.
  for (const path of removing) {
    const stamp = stampOf(`${wiki}/${path}`)
    if (stamp !== stamps.get(path)) return yield* inTheWay(checkout, path)
    if (stamp !== undefined) yield* WikiFolder.remove(wiki, path)
  }
  yield* record(checkout, after, removing, to)
  for (const path of placing) {
    const rename = () => place(wiki, stagingOf(checkout, to), path, stamps.get(path))
    if (!(yield* WikiFolder.inOneStep(`${wiki}/${path}`, rename)))
      return yield* inTheWay(checkout, path)
  }
  yield* record(checkout, after, placing, to)
  yield* refresh(checkout)

  // `git merge` runs the user's hook, but it takes a file that has replaced a folder for an untracked one.
  const move =
    from !== undefined && replacesFolder(before, after)
      ? ["update-ref", "-m", `merge ${to}: Fast-forward`, "HEAD", to, from]
      : ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to]
  yield* git(checkout, move)
  yield* remove(journalOf(checkout))
  yield* removeStaging(checkout)
})

/** Tells the index of the files that were placed. An edit made to one since then stays, as an edit of the new version. */
const recordPlaced = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  { from, to, placing }: Journal,
) {
  const staging = stagingOf(checkout, to)
  // Without the folder, which `git clean -x` removes, every file would seem placed.
  if (infoOf(staging) === undefined) return
  const before = yield* Trees.filesOf(checkout, from)
  const index = yield* Trees.staged(checkout)
  const changed = new Set(yield* Checkout.uncommitted(checkout))
  // A file that is unchanged was set back by a person, and has to be placed again.
  const placed = placing.filter(
    (path) =>
      !infoOf(stagedFile(staging, path)) &&
      changed.has(path) &&
      index.get(path) === before.get(path),
  )
  yield* record(checkout, yield* Trees.filesOf(checkout, to), placed, to)
})

const readJournal = Effect.fnUntraced(function* (checkout: Checkout.Checkout) {
  const fs = yield* FileSystem
  const file = journalOf(checkout)
  const text = yield* Effect.mapError(
    Files.ifPresent(fs.readFileString(file)),
    WikiFolder.writeFailed(file),
  )
  const journal = Option.getOrUndefined(Option.flatMap(text, Decode.json(Journal)))
  if (journal?.branch !== checkout.branch) return undefined
  // No branch holds a merge commit of ours yet, so git may have pruned it.
  const exists = yield* checkout.ask(["rev-parse", "--quiet", "--verify", `${journal.to}^{commit}`])
  return exists === undefined ? undefined : journal
})

/** Finishes a move that was cut short, if the branch is still where it was. Otherwise the next merge takes over. */
export const resume = Effect.fn("FastForward.resume")(function* (
  checkout: Checkout.Checkout,
): Effect.fn.Return<void, ResourceFailed, FileSystem> {
  const journal = yield* readJournal(checkout)
  if (journal !== undefined) yield* recordPlaced(checkout, journal)
  if (journal === undefined || journal.from !== (yield* Checkout.head(checkout))) {
    yield* remove(journalOf(checkout))
    return yield* removeStaging(checkout)
  }
  yield* saveJournal(checkout, { ...journal, placing: [] })
  yield* removeStaging(checkout)
  // An edit of Index.md stops this, but not the merge that follows, which reports whatever else is in the way.
  yield* Effect.ignoreLogged(run(checkout, journal.from, journal.to))
})
