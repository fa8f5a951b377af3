// The command `mcp`, which starts the MCP server.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import { Lanekeeper } from "../../Lanekeeper.js"
import { Roots } from "../../mcp/Roots.js"
import * as Define from "../Define.js"

const Options = Schema.Struct({
  root: Field.repeatedFlag("DIR", "A folder that tools may use, instead of the working folder"),
  allowDelegate: Field.toggle("Offer the tool delegate, with which an agent can edit the roots"),
})

const serve = Effect.fnUntraced(function* ({ config, decode }: Define.Invocation) {
  const { root = [], allowDelegate = false } = yield* decode(Options)
  const roots = Layer.provide(Roots.layerWith([root].flat()), Host.layer)
  // No other command should wait for the MCP SDK to load.
  const Server = yield* Effect.promise(() => import("../../mcp/Server.js"))
  const server = Server.serve(PACKAGE_VERSION, { allowDelegate })
  yield* Effect.provide(server, [Lanekeeper.layerWith({ config }), roots])
  return 0
})

const mcp = Define.custom({
  name: "mcp",
  summary: "Serve the operations to an agent, over MCP on stdio",
  example: "lanekeeper mcp --root ~/project --root ~/project.wiki",
  options: Options,
  handler: Define.printingFailures(serve, "reserved"),
})

export const commands: Define.Commands = [mcp]
