// A loop's task list, which is a PRD in JSON or a list of checkboxes in Markdown.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as Input from "../../core/Input.js"
import * as JsonText from "../../core/JsonText.js"
import { asString } from "../../core/LooseJson.js"
import { type Observation, Unreadable } from "../observe/Observation.js"
import * as Prd from "../observe/Prd.js"

interface Tasks extends Pick<Prd.Prd, "title" | "stories"> {
  /** The branch that the loop is told to work on. */
  readonly branch: string | undefined
}

export interface TaskList extends Tasks {
  readonly path: string
}

const { maybe } = Decode

const Task = Schema.Struct({
  ...Prd.StoredStory.fields,
  id: maybe(Prd.StoredStory.fields.id),
  description: maybe(Schema.String),
  // Some lists rank their tasks in words, which leaves them in the order of the file.
  priority: Schema.optional(Schema.Unknown),
  completed: maybe(Schema.Boolean),
  done: maybe(Schema.Boolean),
})
type Task = typeof Task.Type

const JsonList = Schema.Struct({
  title: maybe(Schema.String),
  project: Schema.optional(Schema.Unknown),
  branchName: maybe(Schema.String),
  userStories: maybe(Schema.Array(Task)),
  stories: maybe(Schema.Array(Task)),
  tasks: maybe(Schema.Array(Task)),
})

const toStored = (task: Task, index: number): Prd.StoredStory => {
  const isDone = /^(?:done|completed?)$/i.test(task.status ?? "")
  const priority = Number.parseFloat(String(task.priority))
  return {
    ...task,
    id: task.id ?? index + 1,
    title: task.title ?? task.description,
    priority: Number.isNaN(priority) ? undefined : priority,
    ...(/^cancell?ed$/i.test(task.status ?? "") && { skipped: true }),
    passes: task.passes ?? task.completed ?? task.done ?? isDone,
  }
}

const fromJson = (text: string): Either.Either<Tasks, string> =>
  Either.gen(function* () {
    const value = yield* Either.mapLeft(
      JsonText.parse(text),
      ({ message }) => `is not valid JSON: ${message}`,
    )
    const list = yield* Either.mapLeft(
      Schema.decodeUnknownEither(JsonList)(Array.isArray(value) ? { tasks: value } : value),
      (error) => `is no task list (${Decode.explain(error).slice(0, 200)})`,
    )
    const tasks = list.userStories ?? list.stories ?? list.tasks ?? []
    const title = list.title ?? asString(list.project)
    return { title, branch: list.branchName, stories: Prd.toStories(tasks.map(toStored)) }
  })

/** A checkbox in a code block or a comment is an example. */
const examples = /^[^\S\n]*(?:(```(?!.*[^`\n]`)|~~~)[\s\S]*?^[^\S\n]*\1|<!--[\s\S]*?-->)/gm

const checkbox =
  /^(?:[^\S\n]|>)*(?:[-*+]|\d+[.)]|#+)[^\S\n]+\[([^\S\n]?|[xX~/>!?-])\](?![([])(.*)$/gm

const statusOf = (mark: string): Prd.Story["status"] => {
  if (mark.toLowerCase() === "x") return "passed"
  return mark === "-" ? "skipped" : "pending"
}

const fromMarkdown = (whole: string): Tasks => {
  const text = whole.replace(/\r\n?/g, "\n").replace(examples, "")
  const stories = Array.from(text.matchAll(checkbox), ([, mark = "", title = ""], index) => ({
    id: String(index + 1),
    title: title.trim(),
    status: statusOf(mark),
  }))
  return { title: /^# +(.*)/m.exec(text)?.[1]?.trim() ?? "", branch: undefined, stories }
}

const unreadable = (message: string) => new Unreadable({ message: message.replace(/\.$/, "") })

export const parse = (path: string, text: string): Observation<TaskList> => {
  const isJson = /\.json$/i.test(path) || text.trimStart().startsWith("{")
  return Either.mapBoth(isJson ? fromJson(text) : Either.right(fromMarkdown(text)), {
    onLeft: (problem) => unreadable(`${path} ${problem}`),
    onRight: (tasks) => ({ ...tasks, path }),
  })
}

const readFile = (path: string) =>
  Input.fromFile(path).pipe(
    Effect.mapError(({ guidance }) => unreadable(guidance)),
    Effect.flatMap((text) => parse(path, text)),
  )

const usualFolders = ["", "scripts/ralph", "ralph", ".ralph"]
const usualNames = ["prd.json", "fix_plan.md", "@fix_plan.md", "prd.md", "implementation_plan.md"]

/** Many projects have one of these that no loop works through, so they come last. */
const generalNames = ["tasks.json", "tasks.md", "todo.md"]

const findUsualFiles = Effect.fnUntraced(function* (folder: string) {
  const fs = yield* FileSystem
  const listings = yield* Effect.forEach(usualFolders, (name) =>
    fs.readDirectory(Path.join(folder, name)).pipe(
      Effect.map((names) => names.map((entry) => Path.join(folder, name, entry))),
      Effect.orElseSucceed(() => []),
    ),
  )
  const paths = listings.flat()
  return [...usualNames, ...generalNames].flatMap((name) =>
    paths.filter((path) => Path.basename(path).toLowerCase() === name),
  )
})

/** Reads the named list, or else the first with a usual name. An empty list is never a done one. */
export const read = Effect.fnUntraced(function* (
  folder: string,
  named: string | undefined,
): Effect.fn.Return<TaskList, Unreadable, FileSystem> {
  const paths = named === undefined ? yield* findUsualFiles(folder) : [named]
  const hasTasks = (path: string) => Effect.map(readFile(path), (list) => list.stories.length > 0)
  const found = yield* Effect.findFirst(paths, hasTasks)
  if (Option.isSome(found)) return yield* readFile(found.value)

  const problem = paths[0]
    ? `${paths[0]} lists no task`
    : `${folder} has no task list of a usual name`
  return yield* unreadable(
    `${problem}. --tasks takes JSON with userStories, stories or tasks, or Markdown with checkboxes`,
  )
})
