// How agy tells what is left of its quota. Each group of models has windows of its own.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as Quota from "../../core/Quota.js"
import { timeOf } from "../../core/TimeText.js"
import type { QuotaQuery } from "../QuotaQuery.js"

const { maybe } = Decode

const Bucket = Schema.Struct({
  window: maybe(Schema.String),
  remaining_fraction: maybe(Schema.Number),
  reset_time: maybe(Schema.String),
  disabled: maybe(Schema.Boolean),
})

const Group = Schema.Struct({ name: Schema.String, buckets: maybe(Schema.Array(Bucket)) })

const decodeReply = Decode.json(
  Schema.Struct({
    command: Schema.Struct({
      name: Schema.Literal("usage"),
      data: Schema.Struct({ groups: Schema.Array(Group) }),
    }),
  }),
)

/** Gives `claude/gpt` for "Claude and GPT models". */
const familiesOf = (group: string): string => {
  const words = group.toLowerCase().match(/[a-z\d]+/g) ?? []
  return words.filter((word) => word !== "and" && word !== "models").join("/")
}

const windowsOf = ({ name, buckets = [] }: typeof Group.Type): ReadonlyArray<Quota.Window> =>
  buckets.flatMap(({ window = "limit", remaining_fraction, reset_time, disabled }) => {
    if (disabled || remaining_fraction === undefined) return []
    const length = window === "weekly" ? "7d" : window.replace(/\W/g, "")
    return [
      Quota.makeWindow(`${length} ${familiesOf(name)}`, remaining_fraction, timeOf(reset_time)),
    ]
  })

export const quota: QuotaQuery = {
  minimumVersion: "1.1.11",
  args: ["-p", "/usage", "--output-format", "json"],
  stdin: "",
  read: (line) =>
    Option.match(decodeReply(line), {
      onNone: () => undefined,
      onSome: ({ command }) => ({
        windows: command.data.groups.flatMap(windowsOf),
        overage: false,
      }),
    }),
  // agy's default model is a Gemini.
  limits: ({ name }, model = "gemini") => {
    const families = name.split(/[ /]/).slice(1)
    return families.some((family) => model.toLowerCase().includes(family))
  },
}
