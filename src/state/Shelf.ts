import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { StateFolder } from "./StateFolder.js"

/** Small values by key. */
export interface Shelf<A> {
  readonly get: (key: string) => Effect.Effect<Option.Option<A>, ResourceFailed>
  readonly set: (key: string, value: A) => Effect.Effect<void, ResourceFailed>
  readonly remove: (key: string) => Effect.Effect<void, ResourceFailed>
}

const version = 1

/** One versioned JSON file a key, so that processes writing different keys never lose each other's. */
export const inFiles = <A, I extends object>(name: string, schema: Schema.Schema<A, I>) =>
  Effect.map(StateFolder, (state): Shelf<A> => {
    const fileOf = (key: string) => `${name}/${key}.json`
    const decode = Decode.json(Schema.extend(Schema.Struct({ v: Schema.Literal(version) }), schema))
    const damaged = (path: string) =>
      new ResourceFailed({
        reason: "state_unavailable",
        guidance: `${path} is damaged, or from a newer lanekeeper. Upgrade lanekeeper, or delete the file.`,
      })
    return {
      get: (key) =>
        state.use(fileOf(key), (path, fs) =>
          Effect.flatMap(
            Files.ifPresent(fs.readFileString(path)),
            Effect.transposeMapOption((text) => Effect.mapError(decode(text), () => damaged(path))),
          ),
        ),
      set: (key, value) =>
        state.use(fileOf(key), (path) =>
          Files.replace(path, Files.toLines([{ v: version, ...Schema.encodeSync(schema)(value) }])),
        ),
      remove: (key) => state.use(fileOf(key), (path, fs) => fs.remove(path, { force: true })),
    }
  })
