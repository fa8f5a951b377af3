// A loop's list of stories, as its worker keeps it in Redis.
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import * as Order from "effect/Order"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"

export const maxBytes = 8 * 1024 * 1024

const Stored = Schema.parseJson(
  Schema.Struct({
    title: Decode.maybe(Schema.String),
    project: Decode.maybe(Schema.String),
    stories: Schema.Array(
      Schema.Struct({
        id: Schema.Union(Schema.NonEmptyString, Schema.Number),
        title: Decode.maybe(Schema.String),
        priority: Decode.maybe(Schema.Union(Schema.Number, Schema.NumberFromString)),
        passes: Decode.maybe(Schema.Boolean),
        skipped: Decode.maybe(Schema.Boolean),
        status: Decode.maybe(Schema.String),
      }),
    ),
  }),
)

export interface Story {
  readonly id: string
  readonly title: string
  readonly status: "passed" | "skipped" | "pending"
}

export interface Prd {
  readonly title: string
  readonly project: string | undefined
  /** In the order in which plan takes them. */
  readonly stories: ReadonlyArray<Story>
  /** As it is stored. */
  readonly text: string
}

type StoredStory = (typeof Stored.Type.stories)[number]

const byPriority = Order.mapInput(
  Order.number,
  (story: StoredStory) => story.priority ?? Number.MAX_VALUE,
)

const storyOf = ({ id, title = "", passes, skipped, status }: StoredStory): Story => ({
  id: String(id),
  title,
  status:
    passes || status === "passed"
      ? "passed"
      : skipped || status === "skipped"
        ? "skipped"
        : "pending",
})

const decode = Schema.decodeEither(Stored)

export const parse = (text: string): Either.Either<Prd, string> =>
  Buffer.byteLength(text) > maxBytes
    ? Either.left(`The PRD in Redis is over the limit of ${maxBytes >> 20} MiB`)
    : Either.mapBoth(decode(text), {
        onLeft: (error) => `The PRD in Redis is corrupt (${Decode.explain(error).slice(0, 200)})`,
        onRight: ({ title = "", project, stories }) => ({
          title,
          project,
          stories: Arr.sort(stories, byPriority).map(storyOf),
          text,
        }),
      })

/** The story that is being worked on, or that plan would take next. */
export const next = (prd: Prd | undefined): Story | undefined =>
  prd?.stories.find(({ status }) => status === "pending")

const decodeWhole = Schema.decodeSync(Stored, { onExcessProperty: "preserve" })

/** The stored text with every story pending again. */
export const afresh = (prd: Prd): string => {
  const whole = decodeWhole(prd.text)
  const stories = whole.stories.map(({ skipped: _skipped, status: _status, ...story }) => ({
    ...story,
    passes: false,
  }))
  return JSON.stringify({ ...whole, stories })
}
