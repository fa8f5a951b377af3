import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Host } from "../../core/Host.js"
import { Lanekeeper } from "../../Lanekeeper.js"
import { Roots } from "../../mcp/Roots.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"

/** Set by the build. */
declare const PACKAGE_VERSION: string

export const example = "lanekeeper mcp --root ~/project --root ~/project.wiki"

export const command = Command.make(
  "mcp",
  {
    root: Options.repeated(
      Flags.required("root", "DIR", "A folder that tools may use, instead of the working folder"),
    ),
    common: Flags.common,
  },
  ({ root, common: { config } }) =>
    Effect.gen(function* () {
      yield* Output.keepStdout
      const { serve } = yield* Effect.promise(() => import("../../mcp/Server.js"))
      const roots = Layer.provide(Roots.layerWith(root), Host.layer)
      yield* Effect.provide(serve(PACKAGE_VERSION), [Lanekeeper.layerWith({ config }), roots])
    }),
).pipe(Command.withDescription("Serve the operations to an agent, over MCP on stdio"))
