// A caller's program, compiled and run against the installed package.
import { Effect } from "effect"
import { Lanekeeper } from "lanekeeper"
import * as Testing from "lanekeeper/testing"

const ask = Effect.flatMap(Lanekeeper, (lanekeeper) => lanekeeper.run({ prompt: "hi" })).pipe(
  Effect.map(({ data }) => data.text),
  Effect.catchTag("AuthRequired", ({ reason }) => Effect.succeed(reason)),
)

// @ts-expect-error: the types are not `any`.
Effect.map(ask, (text) => text.toFixed())

for (const layer of [Lanekeeper.layer, Testing.scripted({ run: Testing.signedOut() }).layer]) {
  console.log(await Effect.runPromise(Effect.provide(ask, layer)))
}
