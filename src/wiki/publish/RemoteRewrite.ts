// Notices that commits of our branch were removed from the remote, which is usually done to purge a
// secret. The publish then stops, because its push would bring those commits back.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import * as Checkout from "./Checkout.js"
import * as Recovery from "./Recovery.js"

/** Our own note of the remote's commit. Unlike the remote-tracking branch, no fetch moves it. */
const seenRef = ({ remote, ref }: Checkout.Upstream): string => {
  const hash = Files.sha256(`${remote}\0${ref}`)
  return `refs/worktree/lanekeeper-seen-${hash.slice(0, 16)}`
}

export const trackingRef = ({ remote, ref }: Checkout.Upstream): string =>
  `refs/remotes/${remote}/${ref.replace("refs/heads/", "")}`

/** Notes that the remote's branch has held this commit. */
export const markSeen = (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  commit: string,
): Effect.Effect<void, ResourceFailed> =>
  Effect.asVoid(checkout.text(["update-ref", seenRef(upstream), commit]))

/**
 * The commits at which we and the user's git last saw the remote's branch. Call it before a fetch,
 * which moves the user's remote-tracking branch.
 */
export const lastSeen = (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
): Effect.Effect<ReadonlyArray<string>, ResourceFailed> => {
  const refs = [seenRef(upstream), trackingRef(upstream)]
  const listed = checkout.text(["rev-list", "--no-walk", "--ignore-missing", ...refs, "--"])
  return Effect.map(listed, Checkout.splitLines)
}

/**
 * The commits at which the user's git saw the branch earlier. They cover the user's own pushes and
 * pulls, and those of older releases of lanekeeper.
 */
const seenInReflog = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
): Effect.fn.Return<ReadonlyArray<string>, ResourceFailed> {
  const ref = trackingRef(upstream)
  const reflog = yield* checkout.text(["rev-list", "--walk-reflogs", "--ignore-missing", ref, "--"])
  const commits = Checkout.splitLines(reflog)

  // A clone writes no entry, so the commit that it brought is only the old value of the first one.
  const beforeFirstEntry = `${ref}@{${commits.length}}`
  const oldest = yield* checkout.run(["rev-parse", "--quiet", "--verify", beforeFirstEntry])
  return oldest.code === 0 ? [...commits, ...Checkout.splitLines(oldest.stdout)] : commits
})

/** The commits of `head` that none of `others` holds, with children before their parents. */
const commitsNotIn = (
  checkout: Checkout.Checkout,
  head: string,
  others: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<string>, ResourceFailed> => {
  const revisions = [head, ...others.map((commit) => `^${commit}`)]
  const stdin = `${revisions.join("\n")}\n`
  const args = ["rev-list", "--topo-order", "--ignore-missing", "--stdin"]
  return Effect.map(checkout.text(args, { stdin }), Checkout.splitLines)
}

/** Finds our commits that the remote once had, and that its fetched commit `theirs` lacks. */
export const detect = Effect.fn("RemoteRewrite.detect")(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  seen: ReadonlyArray<string>,
  theirs: string | undefined,
): Effect.fn.Return<Recovery.Rewrite | undefined, ResourceFailed> {
  const head = yield* Checkout.head(checkout)
  if (head === undefined || head === theirs) return undefined
  const onRemote = theirs === undefined ? [] : [theirs]
  const toPush = yield* commitsNotIn(checkout, head, onRemote)
  if (toPush.length === 0) return undefined

  const seenEarlier = yield* seenInReflog(checkout, upstream)
  const everOnRemote = [...onRemote, ...seen, ...seenEarlier]
  const neverPushed = new Set(yield* commitsNotIn(checkout, head, everOnRemote))
  const removed = toPush.filter((commit) => !neverPushed.has(commit))
  return Arr.isNonEmptyArray(removed) ? { head, removed, theirs } : undefined
})

/** Stops the publish, and says how to go on. */
export const refuse = Effect.fn("RemoteRewrite.refuse")(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  rewrite: Recovery.Rewrite,
): Effect.fn.Return<never, ResourceFailed, FileSystem> {
  const [newestRemoved] = rewrite.removed
  // A reflog expires, and we have to stay stopped for as long as the commit is here.
  yield* markSeen(checkout, upstream, newestRemoved)
  const { advice, command } = yield* Recovery.plan(checkout, rewrite)
  return yield* new ResourceFailed({
    reason: "remote_rewritten",
    guidance: `Someone removed commit ${newestRemoved.slice(0, 7)} from the remote, and ${checkout.wiki} still has it, so nothing was pushed. ${advice} If the remote should have the commit after all, push it yourself instead.`,
    command,
  })
})
