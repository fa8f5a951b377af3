import * as Context from "effect/Context"
import * as Schema from "effect/Schema"
import * as Shelf from "./Shelf.js"

const Known = Schema.Struct({
  identity: Schema.String,
  version: Schema.String,
  sha256: Schema.String,
  /** The models that the program lists. */
  catalog: Schema.optional(Schema.String),
  features: Schema.optional(Schema.String),
})

/** A cache of each binary's version and hash, by a hash of its path. An entry holds while the file's identity does. */
export class KnownBinaries extends Context.Tag("lanekeeper/KnownBinaries")<
  KnownBinaries,
  Shelf.Shelf<typeof Known.Type>
>() {
  static readonly make = Shelf.inFiles("binaries", Known)
}
