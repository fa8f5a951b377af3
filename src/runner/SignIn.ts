import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import type { Access, Lane } from "../lanes/Lane.js"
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

/** How the lane can reach the user's sign-in from here, now. `checkToken` reads the token file at most once. */
export const find = Effect.fnUntraced(function* (lane: Lane) {
  const fs = yield* FileSystem
  const site = yield* siteOf(lane)
  const { tokenFile, landmarks } = lane.kind
  const checkToken = yield* Effect.cached(
    Effect.suspend(() => (tokenFile === undefined ? Effect.succeed(undefined) : TokenCheck.run(tokenFile, site))),
  )
  const present = yield* Effect.filter(landmarks(site), (path) => Effect.orElseSucceed(fs.exists(path), () => false))
  const ownCredential = lane.settings.token_file !== undefined && (yield* checkToken) === "ok"
  return { access: lane.kind.access(site, { present: new Set(present), ownCredential }), checkToken }
})
