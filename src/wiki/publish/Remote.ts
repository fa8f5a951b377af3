// Fetching and pushing the one branch. Nothing is ever forced.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import { type InvalidInput, ResourceFailed } from "../../core/Errors.js"
import * as Progress from "../../core/Progress.js"
import type { Completed } from "../../process/Git.js"
import { complaint } from "../../process/Git.js"
import * as Checkout from "./Checkout.js"
import * as Commit from "./Commit.js"
import * as FastForward from "./FastForward.js"
import * as Merge from "./Merge.js"
import * as PushUrls from "./PushUrls.js"
import * as Rewritten from "./Rewritten.js"
import * as Trees from "./Trees.js"

// Not FETCH_HEAD, which an editor's own fetch may overwrite at any moment.
const fetched = "refs/worktree/lanekeeper-upstream"

const unreachable = "git is never allowed to prompt, so it needs an SSH key or a credential helper."

const download = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  { remote, ref }: Checkout.Upstream,
  more: ReadonlyArray<string> = [],
) {
  const flags = ["--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", ...more]
  const done = yield* checkout.run(["fetch", ...flags, "--", remote, `+${ref}:${fetched}`])
  if (done.code === 0) return yield* checkout.text(["rev-parse", "--verify", fetched])
  if (done.stderr.includes("couldn't find remote ref")) return undefined
  return yield* Checkout.refuse(
    `In ${checkout.wiki}, git fetch failed: ${complaint(done)}. ${unreachable}`,
  )
})

/** The remote branch's commit, if it has one yet. Fails if commits that we still have were removed from it. */
export const fetch = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
): Effect.fn.Return<string | undefined, ResourceFailed, FileSystem> {
  yield* Progress.report("fetch")
  const seen = yield* Rewritten.lastSeen(checkout, upstream)
  let theirs = yield* download(checkout, upstream)
  let rewrite = yield* Rewritten.find(checkout, upstream, seen, theirs)
  // In a shallow clone, a commit also looks removed when the history that leads to it was never fetched.
  if (
    rewrite !== undefined &&
    (yield* checkout.text(["rev-parse", "--is-shallow-repository"])) === "true"
  ) {
    theirs = yield* download(checkout, upstream, ["--unshallow"])
    rewrite = yield* Rewritten.find(checkout, upstream, seen, theirs)
  }
  if (rewrite !== undefined) return yield* Rewritten.refuse(checkout, upstream, rewrite)
  if (theirs !== undefined) yield* Rewritten.remember(checkout, upstream, theirs)
  return theirs
})

const join = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  ours: string,
  theirs: string,
) {
  const { text, ask } = checkout
  const base = yield* ask(["merge-base", ours, theirs])
  const tree = yield* Merge.tree(checkout, { base, ours, theirs })
  if (base === ours && tree === (yield* text(["rev-parse", `${theirs}^{tree}`]))) return theirs
  const parents = base === ours ? [theirs] : [ours, theirs]
  return yield* Trees.commit(checkout, tree, parents, "Merge the edits made elsewhere")
})

/**
 * Brings `theirs` into the checkout, and gives the checkout's commit, which holds it. What an earlier run left of our
 * files is committed first, with `message`.
 */
export const catchUp = Effect.fn("Remote.catchUp")(function* (
  checkout: Checkout.Checkout,
  theirs: string | undefined,
  message: string,
): Effect.fn.Return<string | undefined, ResourceFailed | InvalidInput, FileSystem> {
  const before = yield* Checkout.head(checkout)
  if (theirs === undefined || theirs === before) return before
  if (before !== undefined && (yield* checkout.ask(["merge-base", before, theirs])) === theirs)
    return before
  yield* Commit.run(checkout, message)
  const ours = yield* Checkout.head(checkout)
  const target = ours === undefined ? theirs : yield* join(checkout, ours, theirs)
  yield* FastForward.run(checkout, ours, target)
  return target
})

const send = (
  checkout: Checkout.Checkout,
  to: string,
  refspec: string,
  more: ReadonlyArray<string> = [],
) =>
  checkout.run([
    "push",
    "--porcelain",
    "--no-follow-tags",
    "--recurse-submodules=no",
    ...more,
    "--",
    to,
    refspec,
  ])

const refusalIn = ({ stdout }: Completed) => /^!\t.*\t(.*)$/m.exec(stdout)?.[1]

const changedRemote = ({ stdout }: Completed) => !/^=\t/m.test(stdout)

const pushFailed = ({ wiki }: Checkout.Checkout, done: Completed, subject = "The push") => {
  // git dies with 128 when it cannot reach the remote, and exits 1 when that or a hook says no.
  const rejected = done.code === 1 || /\b403\b|Permission to .* denied/.test(done.stderr)
  const why = complaint({ ...done, stderr: `${refusalIn(done) ?? ""}\n${done.stderr}` })
  return new ResourceFailed({
    reason: rejected ? "push_rejected" : "git_failed",
    guidance: `${subject} ${rejected ? "was rejected" : "failed"}: ${why}. ${rejected ? "" : `${unreachable} `}The commit is safe in ${wiki}, and nothing was forced. Mend the cause and publish again: no summary is paid for twice.`,
  })
}

/** Whether any mirror was behind. One that fails does not keep the commit from the others. */
const updateMirrors = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  mirrors: ReadonlyArray<PushUrls.Mirror>,
  refspec: string,
) {
  // A mirror lacks the edits that were made on the primary, so the primary's lease does not fit it.
  const pushes = yield* Effect.forEach(mirrors, ({ url, position }) =>
    Effect.map(send(checkout, url, refspec), (done) => ({ done, position })),
  )
  const failed = pushes.find(({ done }) => done.code !== 0)
  if (failed === undefined) return pushes.some(({ done }) => changedRemote(done))
  const subject = `The primary is up to date, but the push to the remote's push URL ${failed.position}`
  return yield* pushFailed(checkout, failed.done, subject)
})

const rounds = 3

/** Whether there was anything to push. An edit that reached the remote since we fetched `known` is merged first. */
export const push = Effect.fn("Remote.push")(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  known: string | undefined,
  message: string,
): Effect.fn.Return<boolean, ResourceFailed | InvalidInput, FileSystem> {
  const { ref } = upstream
  const { primary, mirrors } = yield* PushUrls.of(checkout, upstream)
  let theirs = known
  for (let round = 1; ; round++) {
    const ours = yield* catchUp(checkout, theirs, message)
    if (ours === undefined) return false
    yield* Progress.report("push")
    // A plain push would also succeed on a remote that was rewound since the fetch, and undo the purge. The lease
    // forbids that. It cannot force anything, because `ours` holds the commit that the remote must have.
    const lease = `--force-with-lease=${ref}:${theirs ?? ""}`
    const refspec = `${ours}:${ref}`
    const done = yield* send(checkout, primary, refspec, [lease])
    if (done.code === 0) {
      yield* Rewritten.remember(checkout, upstream, ours)
      // git moves the remote-tracking branch only after a push to a remote's name.
      if (mirrors.length > 0)
        yield* checkout.text(["update-ref", Rewritten.trackingRef(upstream), ours])
      const mirrorWasBehind = yield* updateMirrors(checkout, mirrors, refspec)
      return changedRemote(done) || mirrorWasBehind
    }
    const latest = refusalIn(done) === undefined ? theirs : yield* fetch(checkout, upstream)
    if (latest === theirs || round === rounds) return yield* pushFailed(checkout, done)
    theirs = latest
  }
})
