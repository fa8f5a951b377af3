// The job `wiki publish`. It brings the wiki's git checkout up to date, syncs, commits and pushes.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import {
  type CleanupUnverified,
  type InvalidInput,
  type Pending,
  type ResourceFailed,
  withContext,
} from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import * as Field from "../../core/Field.js"
import type { Host } from "../../core/Host.js"
import * as Redact from "../../core/Redact.js"
import type { Outcome } from "../../core/Result.js"
import { Git } from "../../process/Git.js"
import { MarkdownParser } from "../Markdown.js"
import * as Sync from "../Sync.js"
import type * as SyncReport from "../SyncReport.js"
import * as Checkout from "./Checkout.js"
import * as Commit from "./Commit.js"
import * as FastForward from "./FastForward.js"
import * as Pull from "./Pull.js"
import * as Push from "./Push.js"
import * as StaleLocks from "./StaleLocks.js"

export const Options = Schema.Struct({
  ...Sync.Options.fields,
  message: Field.flag("TEXT", Field.Text, "The commit's message"),
  push: Field.offToggle("commit, and leave the push to you"),
})
export type Options = typeof Options.Type

export interface Data extends SyncReport.Data {
  /** The whole evidence of the sync. It says when the summaries need a sign-in. */
  readonly wiki_sync: SyncReport.Evidence
  /** The commit of this run's sync. It is null when none of our files had changed. */
  readonly commit: string | null
  /** Whether the remote got anything new, such as the commit of an earlier run. */
  readonly pushed: boolean
}

export interface Evidence {
  readonly branch: string
  readonly remote: string | null
  readonly remote_ref: string | null
  /** Our files that a `.gitignore` keeps out of the commit. */
  readonly ignored: ReadonlyArray<string>
  readonly cleanup?: Cleanup
}

export type Published = Outcome<Data, Evidence>

declare module "../../core/Errors.js" {
  interface PartialData extends Partial<Data> {}
}

interface GitOptions {
  readonly message: string
  readonly push: boolean
}

/** How far the synced files have got on their way to the remote. */
type Delivery = Pick<Data, "commit" | "pushed"> & Pick<Evidence, "ignored">

const nothingDelivered = (): Delivery => ({ commit: null, pushed: false, ignored: [] })

const buildOutcome = (
  { branch, upstream }: Checkout.Checkout,
  synced: Sync.Synced,
  { commit, pushed, ignored }: Delivery,
): Published => {
  const { cleanup } = synced.evidence
  return {
    ...synced,
    data: { ...synced.data, wiki_sync: synced.evidence, commit, pushed },
    evidence: {
      branch,
      // A URL may stand for the remote's name, and may hold a token.
      remote: upstream ? Redact.text(upstream.remote, []) : null,
      remote_ref: upstream?.ref ?? null,
      ignored,
      ...(cleanup && { cleanup }),
    },
  }
}

/**
 * Recovers from a publish that was cut short, and merges the remote's branch. It gives that
 * branch's commit, if there is one.
 */
const bringUpToDate = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  { message, push }: GitOptions,
): Effect.fn.Return<string | undefined, InvalidInput | ResourceFailed, FileSystem | Host> {
  yield* StaleLocks.remove(checkout)
  yield* FastForward.resume(checkout)
  if (checkout.upstream === undefined) return undefined

  // A publish that does not push can do without the remote.
  const theirs = yield* Effect.catchIf(
    Pull.fetch(checkout, checkout.upstream),
    ({ reason }) => !push && reason !== "remote_rewritten",
    ({ guidance }) => Effect.as(Effect.logWarning(guidance), undefined),
  )
  yield* Pull.integrate(checkout, theirs, message)
  return theirs
})

/** Commits and pushes the synced files. `theirs` is the remote's commit as it was fetched. */
const deliver = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  synced: Sync.Synced,
  theirs: string | undefined,
  { message, push }: GitOptions,
): Effect.fn.Return<Published, InvalidInput | ResourceFailed, FileSystem> {
  const uncommitted = buildOutcome(checkout, synced, nothingDelivered())
  const { isNew, ignored } = yield* Commit.run(checkout, message).pipe(
    Effect.mapError(withContext(uncommitted)),
  )
  if (ignored.length > 0) {
    yield* Effect.logWarning(
      `git ignores ${ignored.length} of the wiki's files, such as ${ignored[0]}, so they are not published.`,
    )
  }

  const head = yield* Checkout.head(checkout)
  const commit = isNew && head ? head : null
  const unpushed = buildOutcome(checkout, synced, { commit, pushed: false, ignored })
  if (!push || checkout.upstream === undefined || head === undefined) return unpushed

  const pushed = yield* Push.run(checkout, checkout.upstream, theirs, message).pipe(
    Effect.mapError(withContext(unpushed)),
  )
  return buildOutcome(checkout, synced, { commit, pushed, ignored })
})

type PublishError = InvalidInput | ResourceFailed | Pending | CleanupUnverified

export const run: (options: Options) => Effect.Effect<Published, PublishError, Sync.Services> =
  Effect.fn("Publish.run")(
    function* (options: Options) {
      const { message = "Update the wiki", push = true, dryRun } = options
      const sync = yield* Sync.prepare(options)
      const checkout = yield* Checkout.open(sync.wiki)
      if (push && checkout.upstream === undefined) {
        return yield* Checkout.gitFailed(
          `In ${sync.wiki}, the branch ${checkout.branch} has no upstream, and there is no remote named origin. Add one, or use --no-push.`,
        )
      }

      const theirs = dryRun ? undefined : yield* bringUpToDate(checkout, { message, push })
      const { synced, failure } = yield* Sync.perform(sync)
      if (dryRun) return buildOutcome(checkout, synced, nothingDelivered())

      // The pages are published whatever stopped the summaries. A lane that needs a sign-in does
      // not fail the publish.
      const delivered = yield* Effect.either(deliver(checkout, synced, theirs, { message, push }))
      if (failure === undefined || failure._tag === "AuthRequired") return yield* delivered
      return yield* withContext(failure, Either.merge(delivered))
    },
    Effect.scoped,
    Effect.provide(Layer.merge(Git.layer, MarkdownParser.layer)),
  )
