// The services of the loop commands. Each operation gets a set of its own, so that a program that
// never touches a loop needs no valid loop settings, and no connection outlives its operation.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Config } from "../core/Config.js"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import type { Host } from "../core/Host.js"
import { Git } from "../process/Git.js"
import type { StateFolder } from "../state/StateFolder.js"
import { Receipts } from "./fix/Receipts.js"
import { LoopSettings } from "./LoopSettings.js"
import { Agents } from "./observe/Agents.js"
import { Http } from "./observe/Http.js"
import { Inngest } from "./observe/Inngest.js"
import { LoopRedis } from "./observe/LoopRedis.js"
import type { Sources } from "./observe/Snapshot.js"
import { Worker } from "./observe/Worker.js"
import { Worktrees } from "./observe/Worktrees.js"

/** What a loop command needs from the rest of lanekeeper. */
export type Dependencies = FileSystem | Host | Config | StateFolder

/** What a loop command can use while it runs. */
export type LoopServices = Dependencies | Sources | Receipts | Git

export type LoopError = InvalidInput | ResourceFailed

const layer = Layer.mergeAll(
  LoopRedis.layer,
  Inngest.layer,
  Worker.layer,
  Agents.layer,
  Receipts.layer,
).pipe(
  Layer.provideMerge(Worktrees.layer),
  Layer.provideMerge(Layer.mergeAll(LoopSettings.layer, Http.layer, Git.layer)),
)

/** Gives one operation its services, and closes its connection to Redis afterwards. */
export const provide = <A>(
  operation: Effect.Effect<A, LoopError, LoopServices>,
): Effect.Effect<A, LoopError, Dependencies> => Effect.provide(operation, layer)

/** Gives one operation the services that need no server and no setting. */
export const provideLocal = <A>(
  operation: Effect.Effect<A, LoopError, Dependencies | Receipts | Git>,
): Effect.Effect<A, LoopError, Dependencies> =>
  Effect.provide(operation, Layer.merge(Receipts.layer, Git.layer))
