import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import { ResourceFailed } from "../core/Errors.js"
import { type Environment, Host } from "../core/Host.js"
import * as Redact from "../core/Redact.js"
import * as Secrets from "../core/Secrets.js"
import * as Subprocess from "./Subprocess.js"

export interface Options {
  readonly stdin?: string
  readonly env?: Environment
  readonly timeout?: Duration.DurationInput
  /** Ends git, its hooks and its helpers if we die before it has finished. */
  readonly endsWithUs?: boolean
}

export interface Completed extends Subprocess.Completed {
  /** Those in git's environment, which a hook or a credential helper may have printed. */
  readonly secrets: ReadonlyArray<string>
}

type Call<A> = (
  folder: string,
  args: ReadonlyArray<string>,
  options?: Options,
) => Effect.Effect<A, ResourceFailed>

// A git hook that calls us hands these down, and they would point git at the hook's repository.
const location = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)$/

// Housekeeping that git has put into the background would be out of the watchdog's reach.
const inForeground = ["-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"]

const failed = (folder: string, args: ReadonlyArray<string>, how: string) =>
  new ResourceFailed({ reason: "git_failed", guidance: `In ${folder}, git ${args[0]} ${how}.` })

/** What git said last, without its hints, and without the credentials that a remote's URL may hold. */
export const complaint = ({ stderr, secrets }: Completed): string =>
  Redact.text(stderr.replace(/^hint:.*$/gm, "").slice(-4000), secrets)
    .slice(-600)
    .replace(/\.$/, "")

/** The stdout of a call that has ended. Any exit code but 0 is a failure. */
export const stdoutOf = (
  folder: string,
  args: ReadonlyArray<string>,
  done: Completed,
): Effect.Effect<string, ResourceFailed> =>
  done.code === 0
    ? Effect.succeed(done.stdout)
    : failed(folder, args, `failed: ${complaint(done) || `exit code ${done.code}`}`)

const make = Effect.map(Host, (host) => {
  const unattended = {
    ...Record.filter(host.env, (_, name) => !location.test(name)),
    GIT_TERMINAL_PROMPT: "0",
    // Empty, it also silences `core.askPass` and, for git itself, `SSH_ASKPASS`.
    GIT_ASKPASS: "",
    SSH_ASKPASS_REQUIRE: "never",
    GCM_INTERACTIVE: "never",
    GIT_EDITOR: "true",
    LC_ALL: "C",
  }

  const secrets = Secrets.ofEnvironment(host.env)

  const run: Call<Completed> = (
    folder,
    args,
    { stdin, env, timeout = "1 minute", endsWithUs } = {},
  ) =>
    Effect.mapBoth(
      Subprocess.run({
        file: "git",
        args: ["-C", folder, ...(endsWithUs ? inForeground : []), ...args],
        cwd: "/",
        env: { ...unattended, ...env },
        stdin,
        timeout,
        endsWithUs,
      }),
      {
        onFailure: ({ how }) => failed(folder, args, how),
        onSuccess: (done) => ({ ...done, secrets }),
      },
    )
  const text: Call<string> = (folder, args, options) =>
    Effect.flatMap(run(folder, args, options), (done) => stdoutOf(folder, args, done))
  return { run, text }
})

/** git with no terminal and a time limit, so that it never waits on a person. */
export class Git extends Context.Tag("lanekeeper/Git")<
  Git,
  {
    /** Whatever its exit code. */
    readonly run: Call<Completed>
    /** Its stdout. Any exit code but 0 is a failure. */
    readonly text: Call<string>
  }
>() {
  static readonly layer = Layer.effect(Git, make)
}
