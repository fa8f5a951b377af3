import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Git } from "../process/Git.js"
import { Agents } from "./Agents.js"
import { Http } from "./Http.js"
import { Inngest } from "./Inngest.js"
import { Receipts } from "./Receipts.js"
import { Settings } from "./Settings.js"
import { Store } from "./Store.js"
import { Worker } from "./Worker.js"
import { Worktrees } from "./Worktrees.js"

const layer = Layer.mergeAll(
  Store.Default,
  Inngest.Default,
  Worker.Default,
  Agents.Default,
  Receipts.Default,
).pipe(
  Layer.provideMerge(Worktrees.Default),
  Layer.provideMerge(Layer.mergeAll(Settings.Default, Http.Default, Git.layer)),
)

/** Gives one operation its services, and closes its connection to Redis after it. */
export const provide = Effect.provide(layer)
