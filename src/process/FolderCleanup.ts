// Removes a run's folder, and writes the notes that let a later sweep finish the cleanup if the
// supervisor and the guardian are both killed. The guardian shares this file, so it is free of
// Effect.
import * as Fs from "node:fs"
import * as Path from "node:path"
import type { Cleanup } from "../core/Evidence.js"
import type { Link } from "../core/ProcessSpec.js"
import type { Identity } from "../core/ProcStat.js"
import { failureOf, orUndefined } from "../core/Try.js"
import * as Cleanups from "./Cleanups.js"
import * as SavedTokens from "./SavedTokens.js"

/** One JSON line of the notes. Each line adds to those before it. */
export interface Note {
  readonly guardian?: Identity | undefined
  readonly child?: Identity | undefined
  readonly links?: ReadonlyArray<Link> | undefined
}

export const notesPath = (folder: string): string => Path.join(folder, ".lanekeeper-run.jsonl")

export const appendNote = (folder: string, note: Note): void => {
  const line = `${JSON.stringify({ v: 1, ...note })}\n`
  Fs.appendFileSync(notesPath(folder), line, { mode: 0o600 })
}

/** A child may leave a folder that its owner cannot enter or write, which could not be emptied. */
const makeWritable = (folder: string): void => {
  if (!Fs.lstatSync(folder).isDirectory()) return
  Fs.chmodSync(folder, 0o700)
  for (const name of Fs.readdirSync(folder)) {
    orUndefined(() => makeWritable(Path.join(folder, name)))
  }
}

const stillThere = (folder: string, why: string): Cleanup =>
  Cleanups.unverified(`${folder} is still there (${why})`)

const remove = (folder: string): Cleanup => {
  const failure = failureOf(() => Fs.rmSync(folder, { recursive: true, force: true }))
  return failure === undefined ? { status: "verified" } : stillThere(folder, failure)
}

/** Saves refreshed tokens in the user's files, and removes the folder without following links. */
export const release = (
  folder: string,
  links: ReadonlyArray<Link>,
  stateFolder: string,
): Cleanup => {
  orUndefined(() => makeWritable(folder))
  const unsaved = SavedTokens.finish(links, folder, stateFolder)
  const holdsOnlyCopy = unsaved.some(({ kept_at }) => links.some(({ path }) => path === kept_at))
  const removal = holdsOnlyCopy ? stillThere(folder, "it holds a token") : remove(folder)
  return Cleanups.combine(removal, Cleanups.fromUnsaved(unsaved))
}
