// Lets a long job tell its caller how far it has got.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** How far a long job has got. The counts start anew with each stage, and with each lane. */
export interface Update {
  readonly stage: "fetch" | "pages" | "summaries" | "push" | "rows"
  /** Those that failed are counted here too. */
  readonly done: number
  readonly failed: number
  readonly total: number
  readonly lane?: string
  /** The page whose summary, or the id of the row whose answer, has just arrived or failed. */
  readonly path?: string
}

/** Provide it around an operation to follow its progress. The job waits for `report`. */
export class Progress extends Context.Reference<Progress>()("lanekeeper/Progress", {
  defaultValue: (): { readonly report: (update: Update) => Effect.Effect<void> } => ({
    report: () => Effect.void,
  }),
}) {}

export const report = (
  stage: Update["stage"],
  update?: Partial<Omit<Update, "stage">>,
): Effect.Effect<void> =>
  Effect.flatMap(Progress, (observer) =>
    observer.report({ stage, done: 0, failed: 0, total: 0, ...update }),
  )
