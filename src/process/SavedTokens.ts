// A program that saves a refreshed token by rename replaces our link to the user's file. The old refresh token is
// spent by then, so the new one has to reach the user's file. Shared with the guardian, so free of Effect.
import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import * as Path from "node:path"
import * as Credential from "../core/Credential.js"
import type { UnsavedCredential } from "../core/Evidence.js"
import type { Link } from "../core/Launch.js"
import { failureOf, orUndefined } from "../core/Try.js"

interface TokenFile {
  readonly text: string
  readonly info: Fs.Stats
}

/** Only an ordinary file is read, because a link is still ours and a pipe would block. */
const read = (path: string): TokenFile | undefined => {
  const info = Fs.lstatSync(path, { throwIfNoEntry: false })
  return info?.isFile() ? { info, text: Fs.readFileSync(path, "utf8") } : undefined
}

/** `undefined` for JSON that is not whole: its program is still writing it, or was ended while it did. */
const holdsCredential = ({ text }: TokenFile, { credentialFields }: Link): boolean | undefined => {
  const credentials = Credential.inJson(text, credentialFields)
  if (credentials !== undefined) return credentials.length > 0
  const isPlainToken = credentialFields === undefined && /^\s*[^\s{[]/.test(text)
  return isPlainToken ? true : undefined
}

/** Whether someone else has saved a credential since. A time in the future comes from another machine's clock. */
const supersedes = (users: TokenFile, saved: TokenFile, link: Link): boolean =>
  holdsCredential(users, link) === true &&
  users.info.mtimeMs > saved.info.mtimeMs &&
  users.info.mtimeMs < Date.now() + 1000

const writeByRename = (path: string, { uid, gid }: Fs.Stats, saved: TokenFile): void => {
  // The run's folder may be on another file system, so the rename starts from beside the user's file.
  const draft = `${path}.${randomUUID()}.tmp`
  try {
    Fs.writeFileSync(draft, saved.text, { mode: 0o600, flag: "wx", flush: true })
    Fs.chownSync(draft, uid, gid)
    Fs.utimesSync(draft, saved.info.atime, saved.info.mtime)
    Fs.renameSync(draft, path)
  } finally {
    Fs.rmSync(draft, { force: true })
  }
}

/** The file is cut to length only afterwards, so that a full disk cannot leave it empty. */
const writeInPlace = (path: string, { text }: TokenFile): void => {
  Fs.writeFileSync(path, text, { flag: "r+", flush: true })
  Fs.truncateSync(path, Buffer.byteLength(text))
}

const writeBack = (saved: TokenFile, link: Link): void => {
  // The user has signed out meanwhile, and we must not sign them in again.
  if (Fs.statSync(link.target, { throwIfNoEntry: false }) === undefined) return
  const path = Fs.realpathSync(link.target)
  const users = read(path)
  if (users === undefined) throw new Error("it is not an ordinary file")
  if (users.text === saved.text || supersedes(users, saved, link)) return
  // A rename cannot replace a bind-mounted file or one in a read-only folder, and would split one with several names.
  const renamed =
    users.info.nlink === 1 && failureOf(() => writeByRename(path, users.info, saved)) === undefined
  if (!renamed) writeInPlace(path, saved)
}

const isMountPoint = (path: string): boolean => {
  const spelled = path.replace(
    /[ \t\n\\]/g,
    (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`,
  )
  const mounts = orUndefined(() => Fs.readFileSync("/proc/self/mountinfo", "utf8")) ?? ""
  return mounts.split("\n").some((line) => line.split(" ")[4] === spelled)
}

/**
 * Codex saves through the link, and loses its new token if the user's file is read-only, bind-mounted or on a full disk.
 * So a run gets a private copy of such a file.
 */
const needsCopy = ({ target, credentialFields }: Link): boolean => {
  const path = orUndefined(() => Fs.realpathSync(target))
  if (credentialFields === undefined || path === undefined || !Fs.statSync(path).isFile())
    return false
  return !Credential.canReplace(path) || isMountPoint(path)
}

/** The modification time of a copy that the program has not saved over. A sweep can tell it by that too. */
const untouched = 0

/** Puts the link or a fresh copy in place of `found`, so that the program sees what others have saved. */
const restore = (link: Link, found: Fs.Stats): void => {
  const draft = `${link.path}.${randomUUID()}.tmp`
  if (needsCopy(link)) {
    Fs.writeFileSync(draft, Fs.readFileSync(link.target), { mode: 0o600 })
    Fs.utimesSync(draft, untouched, untouched)
  } else {
    Fs.symlinkSync(link.target, draft)
  }
  const { ino, mtimeMs } = Fs.lstatSync(link.path)
  const isSavedAgain = ino !== found.ino || mtimeMs !== found.mtimeMs
  if (isSavedAgain) Fs.rmSync(draft)
  else Fs.renameSync(draft, link.path)
}

/** Gives the user's file the token that the program has saved, if it has. Throws if that cannot be done. */
const handBack = (link: Link): void => {
  const saved = orUndefined(() => read(link.path))
  if (saved === undefined) return
  if (saved.info.mtimeMs === untouched) {
    const isOutdated = orUndefined(() => read(Fs.realpathSync(link.target))?.text) !== saved.text
    if (isOutdated) orUndefined(() => restore(link, saved.info))
    return
  }
  const isCredential = holdsCredential(saved, link)
  if (isCredential === undefined) return
  if (isCredential) writeBack(saved, link)
  orUndefined(() => restore(link, saved.info))
}

// Polled, because a watch fails where the user's inotify instances are used up.
const pollMillis = 10

/** Hands tokens back as they are saved, until the returned function is called. `finish` reports what fails here. */
export const watch = (links: ReadonlyArray<Link>): (() => void) => {
  if (links.length === 0) return () => {}
  for (const link of links)
    orUndefined(() => needsCopy(link) && restore(link, Fs.lstatSync(link.path)))
  const timer = setInterval(() => {
    for (const link of links) failureOf(() => handBack(link))
  }, pollMillis)
  return () => clearInterval(timer)
}

/** Moves a token out of the run's folder, and gives its new path. */
const keep = ({ path, target }: Link, runFolder: string, stateFolder: string): string => {
  const name = `unsaved-${randomUUID()}-${Path.basename(target)}`
  const lasting = Path.join(stateFolder, name)
  const copied = orUndefined(() => {
    Fs.chmodSync(path, 0o600)
    Fs.mkdirSync(stateFolder, { recursive: true, mode: 0o700 })
    Fs.copyFileSync(path, lasting)
    return lasting
  })
  // A rename needs no free space, so it works when the state folder is on the full disk too.
  const moved = () => {
    const beside = Path.join(Path.dirname(runFolder), `lanekeeper-${name}`)
    Fs.renameSync(path, beside)
    return beside
  }
  return copied ?? orUndefined(moved) ?? path
}

/** Hands back what is left when a run is over. A token that cannot be saved is kept, and returned. */
export const finish = (
  links: ReadonlyArray<Link>,
  runFolder: string,
  stateFolder: string,
): ReadonlyArray<UnsavedCredential> =>
  links.flatMap((link) => {
    const cause = failureOf(() => handBack(link))
    return cause === undefined
      ? []
      : [{ path: link.target, kept_at: keep(link, runFolder, stateFolder), cause }]
  })
