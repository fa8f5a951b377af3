// A lane gives its command variables, such as a key or a server's address. If that command calls
// lanekeeper again, they are not the user's own: another lane would work on this one's account, or
// send its own token to this one's server. So the command is also told which variables those are.
import { createHash } from "node:crypto"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Decode from "./Decode.js"
import * as Secrets from "./Secrets.js"

type Environment = Readonly<Record<string, string | undefined>>

const variable = "LANEKEEPER_OUTER_LANE"

const Change = Schema.Struct({
  /** A hash of the lane's value, by which a value that the command has set since is told apart. */
  set: Schema.String,
  /** The user's own value. A secret is left out, because the command must not have it. */
  was: Schema.optional(Schema.String),
})

const hashOf = (value: string | undefined): string =>
  value === undefined ? "" : createHash("sha256").update(value).digest("hex").slice(0, 8)

/** Gives a lane's variables together with the one that lists them. */
export const mark = (users: Environment, lanes: Environment): Environment => {
  const changed = Record.filter(lanes, (value, name) => value !== users[name])
  if (Record.isEmptyRecord(changed)) return lanes
  const changes = Record.map(changed, (value, name) => {
    const isSecret = Secrets.ofEnvironment({ [name]: users[name] }).length > 0
    return { set: hashOf(value), was: isSecret ? undefined : users[name] }
  })
  return { ...lanes, [variable]: JSON.stringify(changes) }
}

/** Separates the user's own variables from those of a lane around this process. */
export const split = (env: Environment): Record<"users" | "lanes", Environment> => {
  const { [variable]: list, ...rest } = env
  if (list === undefined) return { users: rest, lanes: {} }
  const decode = Decode.json(Schema.Record({ key: Schema.String, value: Change }))
  const changes = Record.filter(
    Option.getOrElse(decode(list), Record.empty<string, typeof Change.Type>),
    ({ set }, name) => set === hashOf(env[name]),
  )
  return {
    users: { ...rest, ...Record.map(changes, ({ was }) => was) },
    lanes: Record.map(changes, (_, name) => env[name]),
  }
}
