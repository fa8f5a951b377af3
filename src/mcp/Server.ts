import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server"
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { constVoid, identity } from "effect/Function"
import * as Files from "../core/Files.js"
import * as Result from "../core/Result.js"
import type { Lanekeeper } from "../Lanekeeper.js"
import * as Arguments from "./Arguments.js"
import * as Reports from "./Reports.js"
import { Roots } from "./Roots.js"
import { tools, type Work } from "./Tools.js"

const instructionsFor = (folders: ReadonlyArray<string>) =>
  "Every tool returns the same keys. When status is need_input, stop and show the user guidance and command: " +
  "only a person can sign in. When it is skipped, call again after evidence.retry_after_seconds. " +
  `Paths must lie in ${folders.join(" or ")}.`

/** Listed for the client, and not checked by the SDK: a bad argument gets our own result, like any other error. */
const listed = (schema: Record<string, unknown>) =>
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
  // A concern is a finding of a tool that worked.
  isError: result.error !== null || result.reason === "internal_error",
})

const cancellation = (signal: AbortSignal) =>
  Effect.async<never>((resume) => {
    if (signal.aborted) resume(Effect.interrupt)
    signal.addEventListener("abort", () => resume(Effect.interrupt))
  })

const reply = (work: Work, { mcpReq: { _meta, notify, signal } }: ServerContext) => {
  const progressToken = _meta?.progressToken
  return work.pipe(
    progressToken === undefined
      ? identity
      : Reports.sending((report) =>
          notify({ method: "notifications/progress", params: { progressToken, ...report } }).catch(
            constVoid,
          ),
        ),
    Effect.match({ onSuccess: Result.fromOutcome, onFailure: Result.fromError }),
    Effect.catchAllDefect((defect) =>
      Effect.succeed(
        Result.aborted("internal_error", `${Files.describe(defect)}. This is a bug in lanekeeper.`),
      ),
    ),
    Effect.map(toReply),
    Effect.raceFirst(cancellation(signal)),
  )
}

/** Serves on stdio until the client closes. However it ends, the calls under way are cleaned up first. */
export const serve = Effect.fnUntraced(function* (version: string) {
  const { folders } = yield* Roots
  const run = yield* FiberSet.makeRuntimePromise<Lanekeeper | Roots>()
  const closed = yield* Effect.makeLatch()
  const outputSchema = listed(Arguments.output)

  const makeServer = () => {
    const server = new McpServer(
      { name: "lanekeeper", version },
      { instructions: instructionsFor(folders) },
    )
    for (const [name, { input, call, ...about }] of Object.entries(tools)) {
      server.registerTool(
        name,
        { ...about, inputSchema: listed(input), outputSchema },
        (given, context) => run(reply(call(given), context)),
      )
    }
    return server
  }
  // `serveStdio` takes `onclose` for itself.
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
