// Notices that commits of our branch were removed from the remote, usually to purge a secret, and says how to go on.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import * as Sh from "../../core/Sh.js"
import * as Catalog from "../Catalog.js"
import * as Checkout from "./Checkout.js"
import * as Commit from "./Commit.js"
import * as Purged from "./Purged.js"
import * as Trees from "./Trees.js"

/** Our own record of the remote's commit. Unlike the remote-tracking branch, no fetch moves it. */
const seenRef = ({ remote, ref }: Checkout.Upstream) =>
  `refs/worktree/lanekeeper-seen-${Files.sha256(`${remote}\0${ref}`).slice(0, 16)}`

export const trackingRef = ({ remote, ref }: Checkout.Upstream): string =>
  `refs/remotes/${remote}/${ref.replace("refs/heads/", "")}`

const lines = (output: string) => output.split("\n").filter(Boolean)

/** Notes that the remote's branch has held this commit. */
export const remember = (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  commit: string,
): Effect.Effect<void, ResourceFailed> =>
  Effect.asVoid(checkout.text(["update-ref", seenRef(upstream), commit]))

/** Where we and the user's git last saw the remote's branch. Ask before a fetch, which moves the second. */
export const lastSeen = (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
): Effect.Effect<ReadonlyArray<string>, ResourceFailed> =>
  Effect.map(
    checkout.text([
      "rev-list",
      "--no-walk",
      "--ignore-missing",
      seenRef(upstream),
      trackingRef(upstream),
      "--",
    ]),
    lines,
  )

/** Where the user's git saw the branch earlier. It covers their own pushes and pulls, and those of older releases. */
const reflogOf = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
) {
  const tracking = trackingRef(upstream)
  const entries = lines(
    yield* checkout.text(["rev-list", "--walk-reflogs", "--ignore-missing", tracking, "--"]),
  )
  // A clone writes no entry, so the commit that it brought is only the old value of the first one.
  const oldest = yield* checkout.run([
    "rev-parse",
    "--quiet",
    "--verify",
    `${tracking}@{${entries.length}}`,
  ])
  return [...entries, ...(oldest.code === 0 ? lines(oldest.stdout) : [])]
})

/** The commits of `head` that none of `others` holds, children before their parents. */
const commitsBeyond = (
  checkout: Checkout.Checkout,
  head: string,
  others: ReadonlyArray<string>,
) => {
  const stdin = `${[head, ...others.map((commit) => `^${commit}`)].join("\n")}\n`
  return Effect.map(
    checkout.text(["rev-list", "--topo-order", "--ignore-missing", "--stdin"], { stdin }),
    lines,
  )
}

/**
 * A commit on top of the remote's with the changes that were never pushed. A file that the rewrite changed too is
 * left behind, because our version of it may still hold what was purged. So is a file to which purged content was
 * moved or copied.
 */
const carryOver = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  commits: Purged.Commits,
) {
  const base = yield* Trees.filesOf(checkout, commits.removed[0])
  const ours = yield* Trees.filesOf(checkout, commits.head)
  const theirs = yield* Trees.filesOf(checkout, commits.theirs)
  const holdingPurged = yield* Purged.filesHolding(checkout, commits)
  const unsafe = new Set([...Trees.differences(base, theirs), ...holdingPurged])
  const unpushed = Trees.differences(base, ours).filter(
    (path) => ours.get(path) !== theirs.get(path),
  )
  // Our copies go with the record that describes them. The next sync makes them again.
  const copies = new Set(
    unsafe.has(Catalog.file) ? yield* Commit.oursAmong(checkout.wiki, unpushed) : [],
  )
  const carried = unpushed.filter((path) => !unsafe.has(path) && !copies.has(path))
  const files = Trees.withFiles(theirs, ours, carried)

  let target = commits.theirs
  if (target === undefined || carried.length > 0) {
    const { env } = yield* Checkout.scratch(checkout)
    const tree = yield* Trees.write(checkout, files, env)
    target = yield* Trees.commit(
      checkout,
      tree,
      target ? [target] : [],
      "Keep the changes that were not pushed yet",
    )
  }
  const leftBehind = unpushed.filter((path) => unsafe.has(path) && path !== Catalog.file)
  return { target, carried, leftBehind, replaced: new Set(Trees.differences(ours, files)) }
}, Effect.scoped)

const maxListed = 20

const listed = (paths: ReadonlyArray<string>) =>
  paths.slice(0, maxListed).join(", ") +
  (paths.length > maxListed ? ` and ${paths.length - maxListed} more` : "")

/** The command that moves the checkout to the new history, and what the user should know of it. */
const wayOn = Effect.fnUntraced(function* (checkout: Checkout.Checkout, commits: Purged.Commits) {
  const { target, carried, leftBehind, replaced } = yield* carryOver(checkout, commits)
  const stashed = (yield* Checkout.uncommitted(checkout)).filter((path) => replaced.has(path))
  const backup = `before-rewrite-${commits.head.slice(0, 7)}`
  const steps = [
    ["branch", "--force", backup],
    ...(stashed.length > 0
      ? [["--literal-pathspecs", "stash", "push", "--include-untracked", "--", ...stashed]]
      : []),
    ["checkout", "--no-overwrite-ignore", "-B", checkout.branch, target],
  ]
  const advice = [
    `The command below moves the checkout to the new history with the work that was not pushed yet, and keeps the old history on the branch ${backup}, which must not be pushed.`,
    carried.length > 0 &&
      `It carries over the changes to ${listed(carried)}. Check with git show ${target.slice(0, 7)} that they hold nothing that was purged.`,
    leftBehind.length > 0 &&
      `The unpushed changes to ${listed(leftBehind)} stay on the old branch alone.`,
    stashed.length > 0 && `The uncommitted changes to ${listed(stashed)} go into git's stash.`,
    "Then take what was purged out of DOCS, and publish again.",
  ]
  return {
    advice: advice.filter(Boolean).join(" "),
    command: steps
      .map((args) => ["git", "-C", checkout.wiki, ...args].map(Sh.word).join(" "))
      .join(" && "),
  }
})

/** The commits of the checkout's branch that the remote had, and that `theirs`, just fetched, has not. */
export const find = Effect.fn("Rewritten.find")(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  seen: ReadonlyArray<string>,
  theirs: string | undefined,
): Effect.fn.Return<Purged.Commits | undefined, ResourceFailed> {
  const head = yield* Checkout.head(checkout)
  if (head === undefined || head === theirs) return undefined
  const present = theirs === undefined ? [] : [theirs]
  const toPush = yield* commitsBeyond(checkout, head, present)
  if (toPush.length === 0) return undefined
  const past = [...seen, ...(yield* reflogOf(checkout, upstream))]
  const neverPushed = new Set(yield* commitsBeyond(checkout, head, [...present, ...past]))
  const removed = toPush.filter((commit) => !neverPushed.has(commit))
  return Arr.isNonEmptyArray(removed) ? { head, removed, theirs } : undefined
})

/** Stops the publish, and says how to go on. */
export const refuse = Effect.fn("Rewritten.refuse")(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  commits: Purged.Commits,
): Effect.fn.Return<never, ResourceFailed, FileSystem> {
  const [published] = commits.removed
  // A reflog expires, and we have to stay stopped for as long as the commit is here.
  yield* remember(checkout, upstream, published)
  const { advice, command } = yield* Effect.orElseSucceed(wayOn(checkout, commits), () => ({
    advice:
      "Clone the wiki again, copy your own changes there, take what was purged out of DOCS, and publish to that.",
    command: null,
  }))
  return yield* new ResourceFailed({
    reason: "remote_rewritten",
    guidance: `Someone removed commit ${published.slice(0, 7)} from the remote, and ${checkout.wiki} still has it, so nothing was pushed. ${advice} If the remote should have the commit after all, push it yourself instead.`,
    command,
  })
})
