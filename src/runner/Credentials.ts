// Finds the user's sign-in for a lane. The lane says which files matter and what they mean, and
// this module reads them.
import { constants, open } from "node:fs"
import { Socket } from "node:net"
import { promisify } from "node:util"
import { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Credential from "../core/Credential.js"
import { type AuthRequired, type LaneUnavailable, withContext } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import type { Access, Found, Lane, Site, TokenFile } from "../lanes/Lane.js"
import * as EventLoop from "../process/EventLoop.js"
import * as Guidance from "./Guidance.js"
import * as Isolation from "./Isolation.js"

export interface Evidence {
  readonly credential_store: Access["store"]
  /** The variable or the file that the credential comes from, or else the store. */
  readonly auth_route: string
}

export const evidenceOf = ({ store, source }: Access): Evidence => ({
  credential_store: store,
  auth_route: source ?? store,
})

/**
 * What the token file holds. `keyring_unavailable` says only that it has no credential, and the
 * account may still be in the keyring.
 */
export type TokenStatus = "ok" | "keyring_unavailable" | "auth_check_timeout" | "auth_check_error"

export interface Credentials {
  readonly access: Access
  /** What the choice was made from. */
  readonly found: Found
  /**
   * Reads the token file, at most once. It gives `undefined` if the lane has no token file, or if
   * another credential outranks it.
   */
  readonly checkToken: Effect.Effect<TokenStatus | undefined, never, FileSystem>
}

/**
 * Finds how the lane can sign in. It fails if that is not the account of the user's own CLI.
 * `moreFiles` are read too, for the caller.
 */
export const find = Effect.fnUntraced(function* (
  lane: Lane,
  moreFiles: ReadonlyArray<string> = [],
): Effect.fn.Return<Credentials, AuthRequired | LaneUnavailable, Host | FileSystem> {
  const site = yield* Isolation.siteOf(lane)
  const { tokenFile } = lane.kind
  const tokenPath = tokenFile?.path(site)
  const noStatus: Credentials["checkToken"] = Effect.succeed(undefined)
  const checkToken = tokenFile ? yield* Effect.cached(checkTokenFile(tokenFile, site)) : noStatus

  const { present, texts } = yield* inspectFiles(lane, site, moreFiles)
  const canReplaceTokenFile = tokenPath !== undefined && Credential.canReplace(tokenPath)
  const ownTokenStatus = lane.settings.token_file === undefined ? undefined : yield* checkToken
  const ownCredential = ownTokenStatus === "ok"
  const found: Found = { present, texts, canReplaceTokenFile, ownCredential }
  const access = lane.kind.access(site, found)
  if (access.refusal !== undefined) {
    const error = Guidance.refused(lane, access.refusal)
    return yield* withContext(error, { evidence: evidenceOf(access) })
  }

  if (lane.settings.billing === "subscription" && (yield* isMetered(lane, access))) {
    return yield* withContext(notASubscription(lane, access), { evidence: evidenceOf(access) })
  }

  const tokenFileIsUnused =
    tokenPath !== undefined && present.has(tokenPath) && !usesFile(access, tokenPath)
  const isOutranked = access.store === "environment" || tokenFileIsUnused
  return { access, found, checkToken: isOutranked ? noStatus : checkToken }
})

/** Gives the text of the stored login, if that is what `access` uses. */
export const readLogin = Effect.fnUntraced(function* (
  lane: Lane,
  access: Access,
): Effect.fn.Return<string | undefined, never, Host | FileSystem> {
  const site = yield* Isolation.siteOf(lane)
  const path = lane.kind.tokenFile?.path(site)
  if (path === undefined || !usesFile(access, path)) return undefined
  return yield* readRegularFile(path)
})

/** Gives the text of the lane's token file, whether or not that is what it signs in with. */
export const readTokenFile = Effect.fnUntraced(function* (
  lane: Lane,
): Effect.fn.Return<string | undefined, never, Host | FileSystem> {
  const path = lane.kind.tokenFile?.path(yield* Isolation.siteOf(lane))
  return path === undefined ? undefined : yield* readRegularFile(path)
})

/** Whether this sign-in is paid for by use. It gives `undefined` if that is not known. */
export const isMetered = (
  lane: Lane,
  access: Access,
): Effect.Effect<boolean | undefined, never, Host | FileSystem> =>
  Effect.map(readLogin(lane, access), (login) => lane.kind.isMetered?.(access, login))

const notASubscription = (lane: Lane, access: Access) =>
  Guidance.refused(lane, {
    reason: "metered_billing",
    guidance: `Its billing is subscription, but its sign-in (${evidenceOf(access).auth_route}) is paid for by use. Sign in to a subscription, or remove lanes.${lane.name}.billing.`,
    command: access.signIn.command,
  })

const usesFile = ({ source, links }: Access, path: string): boolean =>
  source === path || Object.values(links).includes(path)

/** Finds which of the lane's files exist, and reads those whose texts the lane wants. */
const inspectFiles = Effect.fnUntraced(function* (
  { kind }: Lane,
  site: Site,
  moreFiles: ReadonlyArray<string>,
) {
  const fs = yield* FileSystem
  const exists = (path: string) => Effect.orElseSucceed(fs.exists(path), () => false)
  const pathsToRead = new Set([...(kind.filesToRead?.(site) ?? []), ...moreFiles])
  const allPaths = new Set([...kind.credentialPaths(site), ...pathsToRead])
  const present = new Set(yield* Effect.filter(allPaths, exists))

  const texts = new Map<string, string>()
  for (const path of pathsToRead) {
    const text = present.has(path) ? yield* readRegularFile(path) : undefined
    if (text !== undefined) texts.set(path, text)
  }
  return { present, texts }
})

/** A pipe is not read, because a secret manager may serve it only once, or never. */
const readRegularFile = Effect.fnUntraced(
  function* (path: string) {
    const fs = yield* FileSystem
    const { type } = yield* fs.stat(path)
    return type === "File" ? yield* Input.fromFile(path) : undefined
  },
  Effect.orElseSucceed(() => undefined),
)

const tokenCheckLimit = "2 seconds"

/** Looks for a lasting credential in the token file. The file's text goes nowhere else. */
const checkTokenFile = Effect.fn("Credentials.checkTokenFile")(
  function* (tokenFile: TokenFile, site: Site) {
    const fs = yield* FileSystem
    const path = tokenFile.path(site)
    const info = yield* Files.ifPresent(fs.stat(path))
    if (Option.isNone(info)) return false
    const isPipe = info.value.type === "FIFO"
    const text = isPipe ? yield* readPipe(path) : yield* Input.fromFile(path)
    return yield* tokenFile.holdsCredential(text)
  },
  Effect.match({
    onSuccess: (holdsCredential): TokenStatus => (holdsCredential ? "ok" : "keyring_unavailable"),
    onFailure: (): TokenStatus => "auth_check_error",
  }),
  Effect.disconnect,
  Effect.raceFirst(Effect.as(EventLoop.sleep(tokenCheckLimit), "auth_check_timeout" as const)),
)

/**
 * Secret managers serve files as pipes. An ordinary read of a silent pipe would block a thread,
 * and our exit with it, so the pipe is read as a socket.
 */
const readPipe = (path: string) =>
  Effect.acquireUseRelease(
    Effect.tryPromise(async () => {
      const fd = await promisify(open)(path, constants.O_RDONLY | constants.O_NONBLOCK)
      return new Socket({ fd, writable: false })
    }),
    (pipe) =>
      NodeStream.toString(() => pipe, {
        onFailure: Input.unreadable(path),
        maxBytes: Input.maxBytes,
      }),
    (pipe) => Effect.sync(() => pipe.destroy()),
  )
