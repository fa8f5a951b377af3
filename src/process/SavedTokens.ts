// A program that saves a refreshed token by rename replaces our link to the user's file. The old refresh token is
// spent by then, so the new one has to reach the user's file. Shared with the guardian, so free of Effect.
import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import * as Path from "node:path"
import * as Credential from "../core/Credential.js"
import type { UnsavedCredential } from "../core/Errors.js"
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
  if (supersedes(users, saved, link)) return
  // A rename cannot replace a bind-mounted file or one in a read-only folder, and would split one with several names.
  const renamed = users.info.nlink === 1 && failureOf(() => writeByRename(path, users.info, saved)) === undefined
  if (!renamed) writeInPlace(path, saved)
}

/** With the link back in place, the program also sees what others save later. */
const relink = ({ path, target }: Link, saved: TokenFile): void => {
  const draft = `${path}.${randomUUID()}.link`
  Fs.symlinkSync(target, draft)
  const isSavedAgain = Fs.lstatSync(path).ino !== saved.info.ino
  if (isSavedAgain) Fs.rmSync(draft)
  else Fs.renameSync(draft, path)
}

/** Gives the user's file the token that has replaced the link, if one has. Throws if it cannot be saved. */
const handBack = (link: Link): void => {
  const saved = orUndefined(() => read(link.path))
  if (saved === undefined) return
  const isCredential = holdsCredential(saved, link)
  if (isCredential === undefined) return
  if (isCredential) writeBack(saved, link)
  orUndefined(() => relink(link, saved))
}

// Polled, because a watch fails where the user's inotify instances are used up.
const pollMillis = 10

/** Hands tokens back as they are saved, until the returned function is called. `finish` reports what fails here. */
export const watch = (links: ReadonlyArray<Link>): (() => void) => {
  if (links.length === 0) return () => {}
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
    return cause === undefined ? [] : [{ path: link.target, kept_at: keep(link, runFolder, stateFolder), cause }]
  })
