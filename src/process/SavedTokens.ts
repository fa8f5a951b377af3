// Saves in the user's own file a token that a program refreshed during a run. The run's folder has
// a link to that file, and a program that saves by rename replaces the link. The old refresh token
// is spent by then, so the user would be signed out if the new one were removed with the folder.
// The guardian shares this file, so it is free of Effect.
import * as Fs from "node:fs"
import * as Path from "node:path"
import * as Credential from "../core/Credential.js"
import type { UnsavedCredential } from "../core/Evidence.js"
import type { Link } from "../core/ProcessSpec.js"
import { failureOf, orUndefined } from "../core/Try.js"

// The global loads at its first use, while importing `node:crypto` would slow every guardian.
const uniqueId = (): string => crypto.randomUUID()

interface TokenFile {
  readonly text: string
  readonly info: Fs.Stats
}

/** Only an ordinary file is read, because a link is still ours and a pipe would block. */
const readTokenFile = (path: string): TokenFile | undefined => {
  const info = Fs.lstatSync(path, { throwIfNoEntry: false })
  return info?.isFile() ? { info, text: Fs.readFileSync(path, "utf8") } : undefined
}

/** A file is `incomplete` if its program is still writing it, or was ended while it did. */
type Content = "credential" | "no_credential" | "incomplete"

const contentOf = ({ text }: TokenFile, { credentialFields }: Link): Content => {
  const credentials = Credential.inJson(text, credentialFields)
  if (credentials !== undefined) return credentials.length > 0 ? "credential" : "no_credential"
  const isPlainToken = credentialFields === undefined && /^\s*[^\s{[]/.test(text)
  return isPlainToken ? "credential" : "incomplete"
}

/**
 * Whether someone else has saved a credential in the user's file since the run saved its own. A
 * time in the future comes from another machine's clock, so it does not count.
 */
const isSuperseded = (saved: TokenFile, userFile: TokenFile, link: Link): boolean =>
  contentOf(userFile, link) === "credential" &&
  userFile.info.mtimeMs > saved.info.mtimeMs &&
  userFile.info.mtimeMs < Date.now() + 1000

const writeByRename = (path: string, { uid, gid }: Fs.Stats, saved: TokenFile): void => {
  // The run's folder may be on another file system, so the draft is written beside the user's file.
  const draft = `${path}.${uniqueId()}.tmp`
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

const writeToUserFile = (saved: TokenFile, link: Link): void => {
  // A missing file means that the user has signed out meanwhile. We must not sign them in again.
  if (Fs.statSync(link.target, { throwIfNoEntry: false }) === undefined) return
  const path = Fs.realpathSync(link.target)
  const userFile = readTokenFile(path)
  if (userFile === undefined) throw new Error("it is not an ordinary file")
  if (userFile.text === saved.text || isSuperseded(saved, userFile, link)) return

  // A rename would split a file that has several hard links. It fails on a bind-mounted file, and
  // in a read-only folder.
  if (userFile.info.nlink === 1) {
    const failure = failureOf(() => writeByRename(path, userFile.info, saved))
    if (failure === undefined) return
  }
  writeInPlace(path, saved)
}

/** `/proc/self/mountinfo` writes white space and backslashes in a path in this way. */
const octalEscape = (character: string): string =>
  `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`

const isMountPoint = (path: string): boolean => {
  const escaped = path.replace(/[ \t\n\\]/g, octalEscape)
  const mounts = orUndefined(() => Fs.readFileSync("/proc/self/mountinfo", "utf8")) ?? ""
  const mountPoints = mounts.split("\n").map((line) => line.split(" ")[4])
  return mountPoints.includes(escaped)
}

/**
 * Codex saves through the link, and loses its new token if the user's file is read-only,
 * bind-mounted or on a full disk. So a run gets a private copy of such a file instead of a link.
 */
const needsCopy = ({ target, credentialFields }: Link): boolean => {
  const path = orUndefined(() => Fs.realpathSync(target))
  if (credentialFields === undefined || path === undefined) return false
  if (!Fs.statSync(path).isFile()) return false
  return !Credential.canReplace(path) || isMountPoint(path)
}

/** A copy has this modification time until the program saves over it. A sweep sees that too. */
const unchangedCopyTime = 0

/** Puts the link or a fresh copy in place of `found`, so that the program sees what others save. */
const relink = (link: Link, found: Fs.Stats): void => {
  const draft = `${link.path}.${uniqueId()}.tmp`
  if (needsCopy(link)) {
    Fs.writeFileSync(draft, Fs.readFileSync(link.target), { mode: 0o600 })
    Fs.utimesSync(draft, unchangedCopyTime, unchangedCopyTime)
  } else {
    Fs.symlinkSync(link.target, draft)
  }
  const { ino, mtimeMs } = Fs.lstatSync(link.path)
  const isSavedAgain = ino !== found.ino || mtimeMs !== found.mtimeMs
  if (isSavedAgain) Fs.rmSync(draft)
  else Fs.renameSync(draft, link.path)
}

const refreshCopy = (copy: TokenFile, link: Link): void => {
  const userFile = orUndefined(() => readTokenFile(Fs.realpathSync(link.target)))
  if (userFile?.text !== copy.text) orUndefined(() => relink(link, copy.info))
}

/** Writes any token that the program has saved to the user's file. It throws on failure. */
const syncToken = (link: Link): void => {
  const saved = orUndefined(() => readTokenFile(link.path))
  if (saved === undefined) return
  if (saved.info.mtimeMs === unchangedCopyTime) {
    refreshCopy(saved, link)
    return
  }
  const content = contentOf(saved, link)
  if (content === "incomplete") return
  if (content === "credential") writeToUserFile(saved, link)
  orUndefined(() => relink(link, saved.info))
}

// We poll, because a watch fails where the user's inotify instances are used up.
const pollMillis = 10

/**
 * Writes tokens to the user's files as they are saved, until the returned function is called. It
 * ignores a failure, because `finish` tries again and reports it.
 */
export const watch = (links: ReadonlyArray<Link>): (() => void) => {
  if (links.length === 0) return () => {}
  for (const link of links) {
    orUndefined(() => {
      if (needsCopy(link)) relink(link, Fs.lstatSync(link.path))
    })
  }
  const timer = setInterval(() => {
    for (const link of links) orUndefined(() => syncToken(link))
  }, pollMillis)
  return () => clearInterval(timer)
}

/** Keeps a token outside the run's folder if it can, and gives the path at which it is. */
const keepUnsaved = ({ path, target }: Link, runFolder: string, stateFolder: string): string => {
  const name = `unsaved-${uniqueId()}-${Path.basename(target)}`
  const copyToStateFolder = () => {
    const destination = Path.join(stateFolder, name)
    Fs.chmodSync(path, 0o600)
    Fs.mkdirSync(stateFolder, { recursive: true, mode: 0o700 })
    Fs.copyFileSync(path, destination)
    return destination
  }
  // A rename needs no free space, so it works when the state folder is on the full disk too.
  const moveBesideRunFolder = () => {
    const destination = Path.join(Path.dirname(runFolder), `lanekeeper-${name}`)
    Fs.renameSync(path, destination)
    return destination
  }
  return orUndefined(copyToStateFolder) ?? orUndefined(moveBesideRunFolder) ?? path
}

/** Writes the last tokens when a run is over. It keeps and returns those that it cannot write. */
export const finish = (
  links: ReadonlyArray<Link>,
  runFolder: string,
  stateFolder: string,
): ReadonlyArray<UnsavedCredential> =>
  links.flatMap((link) => {
    const cause = failureOf(() => syncToken(link))
    if (cause === undefined) return []
    return [{ path: link.target, kept_at: keepUnsaved(link, runFolder, stateFolder), cause }]
  })
