import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { withContext } from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import * as Field from "../../core/Field.js"
import * as Redact from "../../core/Redact.js"
import type { Outcome } from "../../core/Result.js"
import { Git } from "../../process/Git.js"
import type * as Report from "../Report.js"
import * as Sync from "../Sync.js"
import * as Checkout from "./Checkout.js"
import * as Commit from "./Commit.js"
import * as FastForward from "./FastForward.js"
import * as Remote from "./Remote.js"
import * as StaleLocks from "./StaleLocks.js"

export const Options = Schema.Struct({
  ...Sync.Options.fields,
  message: Field.flag("TEXT", Field.Text, "The commit's message"),
  push: Field.offToggle("commit, and leave the push to you"),
})
export type Options = typeof Options.Type

export interface Data extends Report.Data {
  /** The sync's evidence, whole. It says when the summaries need a sign-in. */
  readonly wiki_sync: Report.Evidence
  /** The commit of this run's sync. Null when none of our files had changed. */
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

/** Recovers from a publish that was cut short, merges the remote's branch, and gives that branch's commit. */
const bringUpToDate = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  push: boolean,
  message: string,
) {
  yield* StaleLocks.remove(checkout)
  yield* FastForward.resume(checkout)
  if (checkout.upstream === undefined) return undefined
  // A publish that does not push can do without the remote.
  const theirs = yield* Effect.catchIf(
    Remote.fetch(checkout, checkout.upstream),
    ({ reason }) => !push && reason !== "remote_rewritten",
    ({ guidance }) => Effect.as(Effect.logWarning(guidance), undefined),
  )
  yield* Remote.catchUp(checkout, theirs, message)
  return theirs
})

/** Up to date, then the sync, the commit and the push. */
export const run = Effect.fn("Publish.run")(
  function* (request: Options) {
    const { message = "Update the wiki", push = true, dryRun } = request
    const job = yield* Sync.prepare(request)
    const checkout = yield* Checkout.open(job.wiki)
    const { branch, upstream } = checkout
    if (push && upstream === undefined) {
      return yield* Checkout.refuse(
        `In ${job.wiki}, the branch ${branch} has no upstream, and there is no remote named origin. Add one, or use --no-push.`,
      )
    }
    const theirs = dryRun ? undefined : yield* bringUpToDate(checkout, push, message)

    const { synced, failure } = yield* Sync.perform(job)
    const { cleanup } = synced.evidence
    const outcome = (
      commit: string | null,
      pushed: boolean,
      ignored: ReadonlyArray<string>,
    ): Published => ({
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
    })
    if (dryRun) return outcome(null, false, [])

    const deliver = Effect.gen(function* () {
      const { made, ignored } = yield* Effect.mapError(
        Commit.run(checkout, message),
        withContext(outcome(null, false, [])),
      )
      if (ignored.length > 0) {
        yield* Effect.logWarning(
          `git ignores ${ignored.length} of the wiki's files, such as ${ignored[0]}, so they are not published.`,
        )
      }
      const tip = yield* Checkout.head(checkout)
      const commit = (made && tip) || null
      if (!push || upstream === undefined || tip === undefined)
        return outcome(commit, false, ignored)
      const pushing = Remote.push(checkout, upstream, theirs, message)
      return outcome(
        commit,
        yield* Effect.mapError(pushing, withContext(outcome(commit, false, ignored))),
        ignored,
      )
    })
    // The pages are published whatever stopped the summaries, and a sign-in is no failure of the publish.
    const delivered = yield* Effect.either(deliver)
    if (failure === undefined || failure._tag === "AuthRequired") return yield* delivered
    return yield* withContext(failure, Either.merge(delivered))
  },
  Effect.scoped,
  Effect.provide(Git.layer),
)
