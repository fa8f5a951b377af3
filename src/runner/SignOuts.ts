// Remembers the stored token with which a lane was last signed out. A revoked token looks as good
// as any other, so only this keeps a preflight from trusting it.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { LanekeeperError } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Host } from "../core/Host.js"
import type { Lane } from "../lanes/Lane.js"
import { RefusedTokens } from "../state/Stores.js"
import * as Credentials from "./Credentials.js"

export type Services = Host | FileSystem | RefusedTokens

/** A file that is a pipe cannot be read again, so all such tokens count as one. */
const hashOfToken = (lane: Lane): Effect.Effect<string, never, Host | FileSystem> =>
  Effect.map(Credentials.readTokenFile(lane), (text) => Files.sha256(text ?? ""))

/** Does nothing unless the error is a sign-out. */
export const note = Effect.fnUntraced(function* (
  lane: Lane,
  { reason }: LanekeeperError,
): Effect.fn.Return<void, never, Services> {
  if (reason !== "auth_required" || lane.kind.tokenFile === undefined) return
  const refused = yield* RefusedTokens
  yield* Effect.ignoreLogged(refused.set(lane.name, { sha256: yield* hashOfToken(lane) }))
})

/** A note that cannot be read may be about this token, so it counts as one. */
export const isRefused = Effect.fnUntraced(function* (
  lane: Lane,
): Effect.fn.Return<boolean, never, Services> {
  const refused = yield* RefusedTokens
  const noted = yield* Effect.option(refused.get(lane.name))
  if (Option.isNone(noted)) return true
  return Option.isSome(noted.value) && noted.value.value.sha256 === (yield* hashOfToken(lane))
})

/** An answer shows that the token is good after all. */
export const forget = ({ name, kind }: Lane): Effect.Effect<void, never, RefusedTokens> =>
  kind.tokenFile === undefined
    ? Effect.void
    : Effect.ignoreLogged(Effect.flatMap(RefusedTokens, (refused) => refused.remove(name)))
