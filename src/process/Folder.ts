// A run's temporary folder: its notes, and its end. Shared with the guardian, so free of Effect.
import * as Fs from "node:fs"
import * as Path from "node:path"
import type { Cleanup } from "../core/Evidence.js"
import type { Link } from "../core/Launch.js"
import type { Identity } from "../core/ProcStat.js"
import { failureOf, orUndefined } from "../core/Try.js"
import * as Cleanups from "./Cleanups.js"
import * as SavedTokens from "./SavedTokens.js"

/** JSON lines that tell `sweep` what it needs, should the supervisor and the guardian both be killed. */
export const notesIn = (folder: string): string => Path.join(folder, ".lanekeeper-run.jsonl")

export interface Note {
  readonly guardian?: Identity | undefined
  readonly child?: Identity | undefined
  readonly links?: ReadonlyArray<Link> | undefined
}

export const note = (folder: string, facts: Note): void =>
  Fs.appendFileSync(notesIn(folder), `${JSON.stringify({ v: 1, ...facts })}\n`, { mode: 0o600 })

const unlock = (folder: string): void => {
  if (!Fs.lstatSync(folder).isDirectory()) return
  Fs.chmodSync(folder, 0o700)
  for (const name of Fs.readdirSync(folder)) orUndefined(() => unlock(Path.join(folder, name)))
}

/** Hands refreshed tokens back, then removes the folder without following links. */
export const release = (
  folder: string,
  links: ReadonlyArray<Link>,
  stateFolder: string,
): Cleanup => {
  orUndefined(() => unlock(folder))
  const unsaved = SavedTokens.finish(links, folder, stateFolder)
  const holdsOnlyCopy = unsaved.some(({ kept_at }) => links.some(({ path }) => path === kept_at))
  const unremoved = holdsOnlyCopy
    ? "it holds a token"
    : failureOf(() => Fs.rmSync(folder, { recursive: true, force: true }))
  const removal: Cleanup =
    unremoved === undefined
      ? { status: "verified" }
      : Cleanups.unverified(`${folder} is still there (${unremoved})`)
  return Cleanups.combine(removal, Cleanups.fromUnsaved(unsaved))
}
