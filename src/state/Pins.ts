import * as Context from "effect/Context"
import * as Schema from "effect/Schema"
import * as Shelf from "./Shelf.js"

const Pin = Schema.Struct({ version: Schema.String, sha256: Schema.String })
export type Pin = typeof Pin.Type

/** The one binary that a lane may run, by lane name. */
export class Pins extends Context.Tag("lanekeeper/Pins")<Pins, Shelf.Shelf<Pin>>() {
  static readonly make = Shelf.inFiles("pins", Pin)
}
