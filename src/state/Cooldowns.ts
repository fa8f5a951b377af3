import * as Context from "effect/Context"
import * as Schema from "effect/Schema"
import * as Shelf from "./Shelf.js"

const Cooldown = Schema.Struct({ until: Schema.Date })

/** When a lane's spent quota resets, by lane name. */
export class Cooldowns extends Context.Tag("lanekeeper/Cooldowns")<
  Cooldowns,
  Shelf.Shelf<typeof Cooldown.Type>
>() {
  static readonly make = Shelf.inFiles("cooldowns", Cooldown)
}
