import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import type { Lane } from "../lanes/Lane.js"
import { siteOf } from "./Site.js"
import * as TokenCheck from "./TokenCheck.js"

/** How the lane can reach the user's sign-in from here, now. */
export const accessOf = Effect.fnUntraced(function* (lane: Lane) {
  const fs = yield* FileSystem
  const site = yield* siteOf(lane)
  const present = yield* Effect.filter(lane.kind.landmarks(site), (path) =>
    Effect.orElseSucceed(fs.exists(path), () => false),
  )
  const ownCredential = lane.settings.token_file !== undefined && (yield* TokenCheck.run(lane)) === "ok"
  return lane.kind.access(site, { present: new Set(present), ownCredential })
})
