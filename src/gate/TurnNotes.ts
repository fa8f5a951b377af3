// Without a transcript, nothing says when the turn began or how often the gate has blocked it. So
// the gate then keeps notes of its own in the state folder: one for the session, and one for the
// working folder, which tells a new session what an earlier one has already dealt with.
import * as Fs from "node:fs"
import * as Path from "node:path"
import { asString, type JsonObject, parseObject } from "../core/LooseJson.js"
import * as Places from "../core/Places.js"
import { iso, timeOf } from "../core/TimeText.js"
import { orUndefined } from "../core/Try.js"

const formatVersion = 1

/** How far back a session's first turn is taken to reach. */
const lookBackMillis = 60 * 60 * 1000

const keptMillis = 24 * 60 * 60 * 1000

/** What the notes say of the present turn. Its times are in epoch milliseconds. */
export interface Estimate {
  readonly startedAt: number
  /** How often the gate has blocked the turn, if that is known. */
  readonly blocks: number | undefined
}

export interface Notes extends Estimate {
  /** Notes the gate's decision for its next run, and says whether that could be saved. */
  readonly save: (blocked: boolean) => boolean
}

interface Found {
  readonly session: JsonObject
  readonly folder: JsonObject
}

/** A turn began no earlier than the gate last saw the turn before it. */
const estimate = (hook: JsonObject, { session, folder }: Found, now: number): Estimate => {
  const wasBlocked = hook.stop_hook_active === true
  const promptId = asString(hook.prompt_id)
  const isSameTurn = promptId === "" ? wasBlocked : promptId === session.prompt_id
  const notedStart = isSameTurn ? timeOf(session.started_at) : undefined
  const firstStart = Math.max(now - lookBackMillis, timeOf(folder.ended_at) ?? -Infinity)
  // The bound ends the blocks on an old row even if the note can no longer be replaced.
  const earliest = now - keptMillis
  const startedAt = Math.max(earliest, notedStart ?? timeOf(session.checked_at) ?? firstStart)

  if (!wasBlocked) return { startedAt, blocks: 0 }
  const { blocks } = session
  return { startedAt, blocks: isSameTurn && typeof blocks === "number" ? blocks : undefined }
}

/** A note that is missing, damaged or of another version reads as an empty one. */
const readNote = (path: string): JsonObject => {
  const note = parseObject(orUndefined(() => Fs.readFileSync(path, "utf8")) ?? "")
  return note?.v === formatVersion ? note : {}
}

const writeNote = (path: string, note: JsonObject): void => {
  const draft = `${path}.${process.pid}.tmp`
  Fs.writeFileSync(draft, `${JSON.stringify({ v: formatVersion, ...note })}\n`)
  Fs.renameSync(draft, path)
}

const removeOldNotes = (notesFolder: string, now: number): void => {
  for (const name of Fs.readdirSync(notesFolder)) {
    const path = Path.join(notesFolder, name)
    // Another session's gate may remove the note first.
    orUndefined(() => Fs.statSync(path).mtimeMs < now - keptMillis && Fs.rmSync(path))
  }
}

/** A hash would need `node:crypto`, which is slow to load, and the gate starts on every turn. */
const fileNameOf = (key: string): string => Buffer.from(key).toString("base64url").slice(-200)

/** `cwd` is the session's working folder. */
export const open = (hook: JsonObject, user: Places.User, cwd: string, now: number): Notes => {
  const notesFolder = Path.join(Places.stateFolder(user), "gate")
  const pathOf = (kind: string, key: string) =>
    Path.join(notesFolder, `${kind}-${fileNameOf(key)}.json`)
  const sessionPath = pathOf("session", asString(hook.session_id) || cwd)
  const folderPath = pathOf("folder", cwd)
  const found = { session: readNote(sessionPath), folder: readNote(folderPath) }
  const { startedAt, blocks } = estimate(hook, found, now)

  const write = (blocked: boolean): true => {
    Fs.mkdirSync(notesFolder, { recursive: true, mode: 0o700 })
    writeNote(sessionPath, {
      prompt_id: asString(hook.prompt_id),
      started_at: iso(startedAt),
      checked_at: iso(now),
      blocks: blocks === undefined ? undefined : blocks + Number(blocked),
    })
    if (!blocked) writeNote(folderPath, { ended_at: iso(now) })
    removeOldNotes(notesFolder, now)
    return true
  }
  return { startedAt, blocks, save: (blocked) => orUndefined(() => write(blocked)) ?? false }
}
