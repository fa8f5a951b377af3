// Looks at the user's files for what decides a lane's sign-in.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Credential from "../core/Credential.js"
import { withContext } from "../core/Errors.js"
import type { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import type { Access, Lane } from "../lanes/Lane.js"
import * as Guidance from "./Guidance.js"
import { siteOf } from "./Site.js"
import * as TokenCheck from "./TokenCheck.js"

export interface Evidence {
  readonly credential_store: Access["store"]
  /** The name of the variable or the path of the file that the credential comes from, else the store. */
  readonly auth_route: string
}

export const evidenceOf = ({ store, source }: Access): Evidence => ({
  credential_store: store,
  auth_route: source ?? store,
})

/** A pipe is not read, because a secret manager may serve it only once, or never. */
const readOrdinary = Effect.fnUntraced(
  function* (path: string) {
    const fs = yield* FileSystem
    const { type } = yield* fs.stat(path)
    return type === "File" ? yield* Input.fromFile(path) : undefined
  },
  Effect.orElseSucceed(() => undefined),
)

const uses = ({ source, links }: Access, path: string): boolean =>
  source === path || Object.values(links).includes(path)

/** The text of the stored login, if that is what `access` uses. */
export const readLogin = Effect.fnUntraced(function* (
  lane: Lane,
  access: Access,
): Effect.fn.Return<string | undefined, never, Host | FileSystem> {
  const path = lane.kind.tokenFile?.path(yield* siteOf(lane))
  return path !== undefined && uses(access, path) ? yield* readOrdinary(path) : undefined
})

/**
 * How the lane can reach the user's sign-in from here, now. It fails if that would be another account than the
 * user's own CLI uses. `checkToken` reads the token file at most once, and not if another credential outranks it.
 */
export const find = Effect.fnUntraced(function* (lane: Lane) {
  const fs = yield* FileSystem
  const site = yield* siteOf(lane)
  const { tokenFile, credentialPaths, filesToRead } = lane.kind
  const tokenPath = tokenFile?.path(site)
  const checkToken = yield* Effect.cached(
    Effect.suspend(() =>
      tokenFile === undefined ? Effect.succeed(undefined) : TokenCheck.run(tokenFile, site),
    ),
  )

  const wanted = filesToRead?.(site) ?? []
  const exists = (path: string) => Effect.orElseSucceed(fs.exists(path), () => false)
  const present = new Set(
    yield* Effect.filter(new Set([...credentialPaths(site), ...wanted]), exists),
  )
  const texts = new Map<string, string>()
  for (const path of wanted.filter((path) => present.has(path))) {
    const text = yield* readOrdinary(path)
    if (text !== undefined) texts.set(path, text)
  }
  const access = lane.kind.access(site, {
    present,
    texts,
    canReplaceTokenFile: tokenPath !== undefined && Credential.canReplace(tokenPath),
    ownCredential: lane.settings.token_file !== undefined && (yield* checkToken) === "ok",
  })
  if (access.refusal !== undefined) {
    return yield* withContext(Guidance.refused(lane, access.refusal), {
      evidence: { launched: false, ...evidenceOf(access) },
    })
  }

  const isOutranked =
    access.store === "environment" ||
    (tokenPath !== undefined && present.has(tokenPath) && !uses(access, tokenPath))
  return { access, checkToken: isOutranked ? Effect.succeed(undefined) : checkToken }
})
