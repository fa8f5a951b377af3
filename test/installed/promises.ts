// A caller that does not use Effect, compiled and run against the installed package.
import { createLanekeeper, InvalidInput } from "lanekeeper/promise"

const lanekeeper = await createLanekeeper()
const schema = { type: "object", properties: { count: { type: "number" } }, required: ["count"] }
const { data } = await lanekeeper.run({
  prompt: "How many?",
  schema,
  signal: AbortSignal.timeout(60_000),
})
console.log((data.json as { count: number }).count + 1)

// @ts-expect-error: the options are typed.
console.log(await lanekeeper.run({ prompt: 1 }).catch((error) => error instanceof InvalidInput))
await lanekeeper.close()
