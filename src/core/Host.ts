// The `Host` service, through which all other code learns of the environment and the user.
import * as Os from "node:os"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type InvalidInput, usage } from "./Errors.js"
import * as OuterLane from "./OuterLane.js"

export type Environment = Readonly<Record<string, string | undefined>>

const workingFolder = Effect.try({
  try: () => process.cwd(),
  catch: () => usage("The working folder no longer exists. Change to one that does."),
})

const describe = (given: Environment, cwd: string): Host["Type"] => {
  const { users: env, lanes: outerLane } = OuterLane.split(given)
  return {
    env,
    outerLane,
    platform: process.platform,
    uid: process.getuid?.(),
    cwd,
    home: env.HOME || Os.homedir(),
    tmp: env.TMPDIR || Os.tmpdir(),
  }
}

/** The machine and the user that we run as. */
export class Host extends Context.Tag("lanekeeper/Host")<
  Host,
  {
    /** The user's own variables, also inside a command that a lane has given others. */
    readonly env: Environment
    /** The variables that the lane of an `exec` or a task around this process has set or removed. */
    readonly outerLane?: Environment
    readonly platform: NodeJS.Platform
    readonly uid: number | undefined
    readonly cwd: string
    readonly home: string
    readonly tmp: string
  }
>() {
  /** `env` takes the place of `process.env`. */
  static readonly layerWith = (env?: Environment): Layer.Layer<Host, InvalidInput> =>
    Layer.effect(
      Host,
      Effect.map(workingFolder, (cwd) => describe(env ?? process.env, cwd)),
    )

  static readonly layer: Layer.Layer<Host, InvalidInput> = Host.layerWith()
}
