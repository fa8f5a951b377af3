import * as Effect from "effect/Effect"
import type * as Errors from "../core/Errors.js"
import { decode } from "../options/Fields.js"
import type * as Options from "../options/Wiki.js"
import type { Published } from "../wiki/publish/Publish.js"
import type { Summarized } from "../wiki/Summarize.js"
import type { Synced } from "../wiki/Sync.js"
import type { Provide } from "./Services.js"

export interface Operations {
  /** Mirrors Markdown pages into a wiki, and keeps its index of summaries. */
  readonly wikiSync: (
    options: Options.WikiSync,
  ) => Effect.Effect<
    Synced,
    | Errors.AuthRequired
    | Errors.Pending
    | Errors.CleanupUnverified
    | Errors.ResourceFailed
    | Errors.InvalidInput
  >
  /** Brings the wiki's git checkout up to date, syncs, commits our own files and pushes. */
  readonly wikiPublish: (
    options: Options.WikiPublish,
  ) => Effect.Effect<
    Published,
    Errors.Pending | Errors.CleanupUnverified | Errors.ResourceFailed | Errors.InvalidInput
  >
  /** One summary of one page, after a preflight of its own. */
  readonly summarize: (
    options: Options.Summarize,
  ) => Effect.Effect<Summarized, Errors.LanekeeperError>
}

const schemas = Effect.promise(() => import("../options/Wiki.js"))

// The wiki is loaded on demand, so that no other operation pays for a Markdown parser.
export const make = (provide: Provide): Operations => ({
  wikiSync: Effect.fn("Lanekeeper.wikiSync")(function* (options) {
    const request = yield* decode((yield* schemas).WikiSync, options)
    return yield* (yield* Effect.promise(() => import("../wiki/Sync.js"))).run(request)
  }, provide),

  wikiPublish: Effect.fn("Lanekeeper.wikiPublish")(function* (options) {
    const request = yield* decode((yield* schemas).WikiPublish, options)
    return yield* (yield* Effect.promise(() => import("../wiki/publish/Publish.js"))).run(request)
  }, provide),

  summarize: Effect.fn("Lanekeeper.summarize")(function* (options) {
    const request = yield* decode((yield* schemas).Summarize, options)
    return yield* (yield* Effect.promise(() => import("../wiki/Summarize.js"))).run(request)
  }, provide),
})
