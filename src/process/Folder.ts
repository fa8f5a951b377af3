// A run's temporary folder: its notes, and its end. Shared with the guardian, so free of Effect.
import * as Fs from "node:fs"
import * as Path from "node:path"
import type { Cleanup } from "../core/Errors.js"
import type { Link } from "../core/Launch.js"
import type { Identity } from "../core/ProcStat.js"
import { orUndefined } from "../core/Try.js"

/** JSON lines that tell `sweep` what it needs, should the supervisor and the guardian both be killed. */
export const notesIn = (folder: string): string => Path.join(folder, ".lanekeeper-run.jsonl")

export interface Note {
  readonly guardian?: Identity | undefined
  readonly child?: Identity | undefined
  readonly links?: ReadonlyArray<Link> | undefined
}

export const note = (folder: string, facts: Note): void =>
  Fs.appendFileSync(notesIn(folder), `${JSON.stringify({ v: 1, ...facts })}\n`, { mode: 0o600 })

/** A program that saves its token by rename replaces our link: that file is now the credential. */
const returnCredential = ({ path, target }: Link): void => {
  const saved = orUndefined(() => Fs.lstatSync(path))
  const before = orUndefined(() => Fs.statSync(target))
  // An original that is gone or newer was signed out or refreshed by someone else meanwhile.
  if (!saved?.isFile() || !before?.isFile() || before.mtimeMs > saved.mtimeMs) return
  // A program that was ended in mid-write leaves half a token.
  const token = Fs.readFileSync(path, "utf8")
  if (orUndefined(() => JSON.parse(token)) === undefined) return

  // The two may be on different file systems, so the rename starts from beside the original.
  const original = Fs.realpathSync(target)
  const draft = `${original}.${process.pid}.tmp`
  try {
    Fs.writeFileSync(draft, token, { mode: 0o600, flush: true })
    Fs.utimesSync(draft, saved.atime, saved.mtime)
    Fs.renameSync(draft, original)
  } finally {
    Fs.rmSync(draft, { force: true })
  }
}

const unlock = (folder: string): void => {
  if (!Fs.lstatSync(folder).isDirectory()) return
  Fs.chmodSync(folder, 0o700)
  for (const name of Fs.readdirSync(folder)) orUndefined(() => unlock(Path.join(folder, name)))
}

const failureOf = (action: () => void): string | undefined => {
  try {
    action()
    return undefined
  } catch (error) {
    return error instanceof Error ? error.message : String(error)
  }
}

/** Hands refreshed credentials back, then removes the folder without following links. */
export const release = (folder: string, links: ReadonlyArray<Link>): Cleanup => {
  orUndefined(() => unlock(folder))
  const unsaved = links.flatMap((link) => failureOf(() => returnCredential(link)) ?? [])
  const unremoved = failureOf(() => Fs.rmSync(folder, { recursive: true, force: true }))
  if (unremoved !== undefined) return { status: "unverified", detail: `${folder} is still there (${unremoved})` }
  return unsaved.length > 0
    ? { status: "verified", detail: `a refreshed credential could not be saved (${unsaved.join("; ")})` }
    : { status: "verified" }
}
