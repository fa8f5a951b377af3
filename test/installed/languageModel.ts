// A caller of `@effect/ai`, compiled and run against the installed package.
import { LanguageModel } from "@effect/ai"
import { Effect, Schema } from "effect"
import * as Lanes from "lanekeeper/ai"

const schema = Schema.Struct({ count: Schema.Number })
const asked = LanguageModel.generateObject({ prompt: "How many?", schema })
const { value } = await Effect.runPromise(Effect.provide(asked, Lanes.layer({ lane: ["agy"] })))
console.log(value.count + 1)
