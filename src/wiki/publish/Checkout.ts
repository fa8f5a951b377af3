// The wiki's git checkout, and the checks on it that come before anything is changed or paid for.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import { ResourceFailed, usage } from "../../core/Errors.js"
import { type Completed, Git, type Options, stdoutOf } from "../../process/Git.js"
import * as WikiFolder from "../WikiFolder.js"
import * as StaleLocks from "./StaleLocks.js"

export interface Upstream {
  readonly remote: string
  /** Such as `refs/heads/main`. The remote need not have it yet. */
  readonly ref: string
}

type Call<A> = (args: ReadonlyArray<string>, options?: Options) => Effect.Effect<A, ResourceFailed>

export interface Checkout extends StaleLocks.Repository {
  readonly branch: string
  readonly upstream: Upstream | undefined
  readonly run: Call<Completed>
  /** Its stdout, without the last line's end. Any exit code but 0 is a failure. */
  readonly text: Call<string>
  /** The same for a question to which exit code 1 says "there is none". */
  readonly ask: Call<string | undefined>
}

export const refuse = (guidance: string) => new ResourceFailed({ reason: "git_failed", guidance })

/** The records of git's `-z` output. */
export const fields = (output: string): ReadonlyArray<string> => output.split("\0").slice(0, -1)

export const head = ({ ask }: Checkout) => ask(["rev-parse", "--quiet", "--verify", "HEAD"])

/** The paths that are changed, staged or untracked. */
export const uncommitted = ({
  text,
}: Checkout): Effect.Effect<ReadonlyArray<string>, ResourceFailed> =>
  Effect.map(
    text(["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"]),
    (output) => fields(output).map((line) => line.slice(3)),
  )

/** The commands of ours that may take one of git's locks. */
const locking = new Set([
  "commit",
  "fetch",
  "merge",
  "push",
  "read-tree",
  "status",
  "update-index",
  "update-ref",
])

const chomp = (output: string) => output.replace(/\n$/, "")

const callsBy = (wiki: string, run: Checkout["run"]): Pick<Checkout, "run" | "text" | "ask"> => {
  const text: Checkout["text"] = (args, options) =>
    run(args, options).pipe(
      Effect.flatMap((done) => stdoutOf(wiki, args, done)),
      Effect.map(chomp),
    )
  const ask: Checkout["ask"] = (args, options) =>
    Effect.flatMap(run(args, options), (done) =>
      done.code === 1 ? Effect.succeed(undefined) : Effect.map(stdoutOf(wiki, args, done), chomp),
    )
  return { run, text, ask }
}

/** A cron account or a CI job often has no name in git. */
const identity = Effect.fnUntraced(function* (run: Checkout["run"], role: "AUTHOR" | "COMMITTER") {
  if ((yield* run(["var", `GIT_${role}_IDENT`])).code === 0) return {}
  return { [`GIT_${role}_NAME`]: "lanekeeper", [`GIT_${role}_EMAIL`]: "lanekeeper@localhost" }
})

/** The branch's own upstream, else the branch of its name on `origin` or on the only remote. */
const upstreamOf = Effect.fnUntraced(function* (
  { ask, text }: Pick<Checkout, "ask" | "text">,
  branch: string,
) {
  const remote = yield* ask(["config", `branch.${branch}.remote`])
  const ref = yield* ask(["config", `branch.${branch}.merge`])
  if (remote && ref && remote !== ".") return { remote, ref }
  const remotes = (yield* text(["remote"])).split("\n")
  const usual = remotes.length === 1 ? remotes[0] : remotes.find((name) => name === "origin")
  return usual ? { remote: usual, ref: `refs/heads/${branch}` } : undefined
})

const unfinished = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"]

export const open = Effect.fnUntraced(function* (wiki: string) {
  const fs = yield* FileSystem
  const exists = (...parts: ReadonlyArray<string>) =>
    Effect.orElseSucceed(fs.exists(Path.join(...parts)), () => false)
  const git = yield* Git
  // The time is long enough for a slow network, and for the user's hooks.
  const { run, text, ask } = callsBy(wiki, (args, options) =>
    git.run(wiki, args, { timeout: "5 minutes", endsWithUs: true, ...options }),
  )

  // Else git would find a repository further up, and pull and push a whole project.
  if (!(yield* exists(wiki, ".git")) || (yield* text(["rev-parse", "--show-toplevel"])) !== wiki) {
    return yield* usage(
      `${wiki} is not the top folder of a git checkout. Clone the wiki's repository there. For a folder inside another repository, use wiki sync and commit it yourself.`,
    )
  }
  const gitFolder = yield* text(["rev-parse", "--absolute-git-dir"])
  if (
    (yield* Effect.exists(unfinished, (name) => exists(gitFolder, name))) ||
    (yield* text(["ls-files", "-u"]))
  ) {
    return yield* refuse(
      `${wiki} is in the middle of a merge, a rebase or the like. Finish or abort that, then retry.`,
    )
  }
  const branch = (yield* ask(["symbolic-ref", "--quiet", "HEAD"]))?.replace("refs/heads/", "")
  if (branch === undefined)
    return yield* refuse(`${wiki} has a detached HEAD. Switch to the wiki's branch, then retry.`)

  const env = { ...(yield* identity(run, "AUTHOR")), ...(yield* identity(run, "COMMITTER")) }
  const upstream = yield* upstreamOf({ ask, text }, branch)
  const commonFolder = Path.resolve(wiki, yield* text(["rev-parse", "--git-common-dir"]))
  const calls = callsBy(wiki, (args, options) => {
    const call = run(args, { ...options, env: { ...env, ...options?.env } })
    if (!locking.has(args[0] ?? "")) return call
    return Effect.provideService(StaleLocks.noted(gitFolder, call), FileSystem, fs)
  })
  const checkout: Checkout = { wiki, gitFolder, commonFolder, branch, upstream, ...calls }
  return checkout
})

/** An empty folder for the scope, and an index in it, so that what people have staged is never touched. */
export const scratch = ({ gitFolder }: Checkout) =>
  Effect.flatMap(FileSystem, (fs) => {
    // One name, so that the next run removes what a killed one left.
    const folder = Path.join(gitFolder, "lanekeeper-scratch")
    const clear = fs.remove(folder, { recursive: true, force: true })
    return Effect.acquireRelease(Effect.zipRight(clear, fs.makeDirectory(folder)), () =>
      Effect.ignoreLogged(clear),
    ).pipe(
      Effect.mapBoth({
        onFailure: WikiFolder.writeFailed(folder),
        onSuccess: () => ({ folder, env: { GIT_INDEX_FILE: Path.join(folder, "index") } }),
      }),
    )
  })
