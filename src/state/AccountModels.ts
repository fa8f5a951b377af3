import * as Context from "effect/Context"
import * as Schema from "effect/Schema"
import * as Shelf from "./Shelf.js"

const Listed = Schema.Struct({
  /** A hash of the binary and the credential that the list was fetched with. */
  fetched_with: Schema.String,
  fetched_at: Schema.Date,
  /** The models, without their tools. */
  catalog: Schema.String,
})

/** A cache of the models that each lane's account has, by the lane's name. */
export class AccountModels extends Context.Tag("lanekeeper/AccountModels")<
  AccountModels,
  Shelf.Shelf<typeof Listed.Type>
>() {
  static readonly make = Shelf.inFiles("models", Listed)
}
