// Fetching and pushing the one branch. Nothing is ever forced.
import * as Effect from "effect/Effect"
import { ResourceFailed } from "../../core/Errors.js"
import * as Progress from "../../core/Progress.js"
import { complaint } from "../../process/Git.js"
import * as Checkout from "./Checkout.js"
import * as Commit from "./Commit.js"
import * as Merge from "./Merge.js"

// Not FETCH_HEAD, which an editor's own fetch may overwrite at any moment.
const fetched = "refs/worktree/lanekeeper-upstream"

const unreachable = "git is never allowed to prompt, so it needs an SSH key or a credential helper."

/** The remote branch's commit, if it has one yet. */
export const fetch = Effect.fnUntraced(function* (checkout: Checkout.Checkout, { remote, ref }: Checkout.Upstream) {
  yield* Progress.report("fetch")
  const flags = ["--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"]
  const done = yield* checkout.run(["fetch", ...flags, "--", remote, `+${ref}:${fetched}`])
  if (done.code === 0) return yield* checkout.text(["rev-parse", "--verify", fetched])
  if (done.stderr.includes("couldn't find remote ref")) return undefined
  return yield* Checkout.refuse(`In ${checkout.wiki}, git fetch failed: ${complaint(done)}. ${unreachable}`)
})

const join = Effect.fnUntraced(function* (checkout: Checkout.Checkout, ours: string, theirs: string) {
  const { text, ask } = checkout
  const base = yield* ask(["merge-base", ours, theirs])
  const tree = yield* Merge.tree(checkout, { base, ours, theirs })
  if (base === ours && tree === (yield* text(["rev-parse", `${theirs}^{tree}`]))) return theirs
  const signed = (yield* ask(["config", "--bool", "commit.gpgSign"])) === "true" ? ["-S"] : []
  const parents = base === ours ? ["-p", theirs] : ["-p", ours, "-p", theirs]
  return yield* text(["commit-tree", ...signed, ...parents, "-m", "Merge the edits made elsewhere", tree])
})

/** Brings `theirs` into the checkout. What an earlier run left of our files is committed first, with `message`. */
export const catchUp = Effect.fn("Remote.catchUp")(function* (
  checkout: Checkout.Checkout,
  theirs: string | undefined,
  message: string,
) {
  if (theirs === undefined) return
  const before = yield* Checkout.head(checkout)
  if (before !== undefined && (yield* checkout.ask(["merge-base", before, theirs])) === theirs) return
  yield* Commit.run(checkout, message)
  const ours = yield* Checkout.head(checkout)
  const target = ours === undefined ? theirs : yield* join(checkout, ours, theirs)
  const done = yield* checkout.run(["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", target])
  if (done.code === 0) return
  return yield* Checkout.refuse(
    `Cannot bring ${checkout.wiki} up to date, and nothing in it was lost. git says: ${complaint(done)}.`,
  )
})

const rounds = 3

/** Whether there was anything to push. An edit that reached the remote since our fetch is merged first. */
export const push = Effect.fn("Remote.push")(function* (
  checkout: Checkout.Checkout,
  upstream: Checkout.Upstream,
  message: string,
) {
  const flags = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no"]
  for (let round = 1; ; round++) {
    yield* Progress.report("push")
    const done = yield* checkout.run(["push", ...flags, "--", upstream.remote, `HEAD:${upstream.ref}`])
    if (done.code === 0) return !/^=\t/m.test(done.stdout)
    const refusal = /^!\t.*\t(.*)$/m.exec(done.stdout)?.[1]
    if (round < rounds && refusal?.startsWith("[rejected]")) {
      yield* catchUp(checkout, yield* fetch(checkout, upstream), message)
      continue
    }
    // git dies with 128 when it cannot reach the remote, and exits 1 when that or a hook says no.
    const rejected = done.code === 1 || /\b403\b|Permission to .* denied/.test(done.stderr)
    const why = complaint({ ...done, stderr: `${refusal ?? ""}\n${done.stderr}` })
    return yield* new ResourceFailed({
      reason: rejected ? "push_rejected" : "git_failed",
      guidance: `The push ${rejected ? "was rejected" : "failed"}: ${why}. ${rejected ? "" : `${unreachable} `}The commit is safe in ${checkout.wiki}, and nothing was forced. Mend the cause and publish again: no summary is paid for twice.`,
    })
  }
})
