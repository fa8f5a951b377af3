// The `Guardian` service on real processes.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Host } from "../core/Host.js"
import type { Guardian } from "./Guardian.js"
import type { Means } from "./guardian/Protocol.js"
import { ProcessTable } from "./ProcessTable.js"

// Loaded at the first launch, which many commands never come to.
const cells = Effect.promise(() => import("./NodeCell.js"))

/** A guardian that uses nothing better than `means`. */
export const make = (means: Means = "subreaper") =>
  Effect.map(Effect.context<Host | FileSystem | ProcessTable>(), (context): Guardian["Type"] => {
    // Only these: the scope must be the caller's, not that of whoever built the layer.
    const services = Context.pick(Host, FileSystem, ProcessTable)(context)
    return {
      open: (options) =>
        Effect.flatMap(cells, ({ open }) => Effect.provide(open(options, means), services)),
    }
  })
