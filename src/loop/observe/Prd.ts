// A loop's PRD (product requirements document), which is its list of stories.
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import * as Order from "effect/Order"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { type Observation, Unreadable } from "./Observation.js"

export const maxBytes = 8 * 1024 * 1024

export interface Story {
  readonly id: string
  readonly title: string
  readonly status: "passed" | "skipped" | "pending"
}

export interface Prd {
  readonly title: string
  readonly project: string | undefined
  /** The stories, in the order in which the plan stage takes them. */
  readonly stories: ReadonlyArray<Story>
  /** The JSON as Redis holds it. */
  readonly text: string
}

export const StoredStory = Schema.Struct({
  id: Schema.Union(Schema.NonEmptyString, Schema.Number),
  title: Decode.maybe(Schema.String),
  priority: Decode.maybe(Schema.Union(Schema.Number, Schema.NumberFromString)),
  passes: Decode.maybe(Schema.Boolean),
  skipped: Decode.maybe(Schema.Boolean),
  status: Decode.maybe(Schema.String),
})
export type StoredStory = typeof StoredStory.Type

const StoredPrd = Schema.parseJson(
  Schema.Struct({
    title: Decode.maybe(Schema.String),
    project: Decode.maybe(Schema.String),
    stories: Schema.Array(StoredStory),
  }),
)

const byPriority = Order.mapInput(
  Order.number,
  (story: StoredStory) => story.priority ?? Number.MAX_VALUE,
)

const statusOf = ({ passes, skipped, status }: StoredStory): Story["status"] => {
  if (passes || status === "passed") return "passed"
  if (skipped || status === "skipped") return "skipped"
  return "pending"
}

const toStory = (story: StoredStory): Story => ({
  id: String(story.id),
  title: story.title ?? "",
  status: statusOf(story),
})

/** Puts the stories in the order in which a loop takes them. */
export const toStories = (stored: ReadonlyArray<StoredStory>): ReadonlyArray<Story> =>
  Arr.sort(stored, byPriority).map(toStory)

export const parse = (text: string, name = "The PRD in Redis"): Observation<Prd> => {
  const unreadable = (problem: string) =>
    Either.left(new Unreadable({ message: `${name} is ${problem}` }))
  if (Buffer.byteLength(text) > maxBytes) {
    return unreadable(`over the limit of ${maxBytes >> 20} MiB`)
  }
  const decoded = Schema.decodeEither(StoredPrd)(text)
  if (Either.isLeft(decoded)) {
    return unreadable(`corrupt (${Decode.explain(decoded.left).slice(0, 200)})`)
  }
  const { title = "", project, stories } = decoded.right
  return Either.right({ title, project, stories: toStories(stories), text })
}

export const pendingStories = ({ stories }: Pick<Prd, "stories">): ReadonlyArray<Story> =>
  stories.filter(({ status }) => status === "pending")

/** The story that is being worked on, or that the plan stage would take next. */
export const nextStory = (prd: Pick<Prd, "stories"> | undefined): Story | undefined =>
  prd?.stories.find(({ status }) => status === "pending")

/** Gives the PRD's JSON with every story pending again. Keys that we do not know are kept. */
export const resetStories = (prd: Prd): string => {
  const stored = Schema.decodeSync(StoredPrd, { onExcessProperty: "preserve" })(prd.text)
  const stories = stored.stories.map(({ skipped: _skipped, status: _status, ...story }) => ({
    ...story,
    passes: false,
  }))
  return `${JSON.stringify({ ...stored, stories }, null, 2)}\n`
}
