// Serves the tools over stdio, with the official MCP SDK.
import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server"
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { constVoid } from "effect/Function"
import type * as Scope from "effect/Scope"
import * as Files from "../core/Files.js"
import * as Result from "../core/Result.js"
import type { Lanekeeper } from "../Lanekeeper.js"
import * as Notifications from "./Notifications.js"
import { Roots } from "./Roots.js"
import * as Tools from "./Tools.js"

const instructionsFor = (folders: ReadonlyArray<string>): string =>
  "Every tool returns the same keys. When status is need_input, stop and show the user guidance " +
  "and command: only a person can sign in. When it is skipped, call again after " +
  `evidence.retry_after_seconds. Paths must lie in ${folders.join(" or ")}.`

/** The SDK lists this schema but checks nothing, so that a bad argument gets our usual result. */
const unchecked = (schema: Tools.JsonSchema) =>
  ({
    "~standard": {
      version: 1,
      vendor: "lanekeeper",
      jsonSchema: { input: () => schema, output: () => schema },
      validate: (value: unknown) => ({ value }),
    },
  }) as const

const toReply = (result: Result.Result): CallToolResult => ({
  structuredContent: { ...result },
  content: [{ type: "text", text: JSON.stringify(result) }],
  // A concern is no error: it is a finding of a tool that worked.
  isError: result.error !== null || result.reason === "internal_error",
})

const ofDefect = (defect: unknown): Result.Result =>
  Result.aborted("internal_error", `${Files.describeError(defect)}. This is a bug in lanekeeper.`)

const interruptOnAbort = (signal: AbortSignal) =>
  Effect.async<never>((resume) => {
    if (signal.aborted) resume(Effect.interrupt)
    signal.addEventListener("abort", () => resume(Effect.interrupt))
  })

/** A client asks for notifications by sending a progress token. */
const withNotifications = (
  work: Tools.Work,
  { _meta, notify }: ServerContext["mcpReq"],
): Tools.Work => {
  const progressToken = _meta?.progressToken
  if (progressToken === undefined) return work
  return Notifications.during(work, (notification) => {
    const params = { progressToken, ...notification }
    notify({ method: "notifications/progress", params }).catch(constVoid)
  })
}

const reply = (work: Tools.Work, { mcpReq }: ServerContext) =>
  withNotifications(work, mcpReq).pipe(
    Effect.match({ onSuccess: Result.fromOutcome, onFailure: Result.fromError }),
    Effect.catchAllDefect((defect) => Effect.succeed(ofDefect(defect))),
    Effect.map(toReply),
    Effect.raceFirst(interruptOnAbort(mcpReq.signal)),
  )

/**
 * Serves until the client closes. However that happens, the calls under way are cleaned up first.
 */
export const serve = Effect.fnUntraced(function* (
  version: string,
  { allowDelegate }: { readonly allowDelegate: boolean },
): Effect.fn.Return<void, never, Lanekeeper | Roots | Scope.Scope> {
  const { folders } = yield* Roots
  const run = yield* FiberSet.makeRuntimePromise<Lanekeeper | Roots>()
  const closed = yield* Effect.makeLatch()
  const tools = allowDelegate ? { ...Tools.tools, delegate: Tools.delegate } : Tools.tools
  const outputSchema = unchecked(Tools.outputSchema)

  const makeServer = () => {
    const server = new McpServer(
      { name: "lanekeeper", version },
      { instructions: instructionsFor(folders) },
    )
    for (const [name, { description, annotations, inputSchema, call }] of Object.entries(tools)) {
      const about = { description, annotations, inputSchema: unchecked(inputSchema), outputSchema }
      server.registerTool(name, about, (input, context) => run(reply(call(input), context)))
    }
    return server
  }
  // `serveStdio` sets the transport's `onclose` itself, so we learn of the end from `close`.
  const transport = new (class extends StdioServerTransport {
    override close() {
      return super.close().finally(() => closed.unsafeOpen())
    }
  })()
  const onerror = (error: Error) =>
    void run(Effect.logWarning(`MCP: ${error.message}`)).catch(constVoid)

  yield* Effect.acquireRelease(
    Effect.sync(() => serveStdio(makeServer, { transport, onerror })),
    (connection) => Effect.promise(() => connection.close()),
  )
  yield* closed.await
}, Effect.scoped)
