// What `wiki sync` and `wiki publish` have in common.
import * as Args from "@effect/cli/Args"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { LanekeeperError } from "../core/Errors.js"
import type { Synced } from "../wiki/Sync.js"
import * as Flags from "./Flags.js"
import * as Output from "./Output.js"
import * as ProgressBar from "./ProgressBar.js"

export const syntax = {
  docs: Args.withDescription(Args.text({ name: "DOCS" }), "The folder of Markdown pages"),
  out: Flags.required("out", "WIKI", "The wiki's folder"),
  lane: Flags.lanes,
  concurrency: Flags.optional(
    "concurrency",
    "N",
    "Summarise fewer pages at once than the lane allows",
  ).pipe(Options.map((count) => (count === undefined ? undefined : Number(count)))),
  timeout: Flags.timeout("How long one summary may take (5m)"),
  wait: Flags.optional(
    "wait",
    "DURATION",
    "Wait up to this long for a pending lane, or for another sync",
  ),
  dryRun: Flags.toggle("dry-run", "Show the plan; change and launch nothing"),
  force: Flags.toggle("force", "Overwrite pages that were changed in the wiki"),
  strict: Flags.toggle("strict", "Exit 1 if a summary is missing"),
}

const describeCounts = (what: string, counts: Readonly<Record<string, number>>) =>
  `${what}: ${Object.entries(counts)
    .map(([action, count]) => `${count} ${action}`)
    .join(", ")}.`

const Incident = Schema.Struct({
  lane: Schema.String,
  reason: Schema.String,
  guidance: Schema.String,
  command: Schema.NullOr(Schema.String),
})

/** The incidents but the one whose guidance is `shown` anyway, as the cause of the stop. */
const describeIncidents = (
  incidents: ReadonlyArray<typeof Incident.Type>,
  shown: string | undefined,
) =>
  incidents
    .filter(({ guidance }) => guidance !== shown)
    .map(
      ({ lane, reason, guidance, command }) =>
        `\nWarning: ${lane} failed with ${reason}. ${guidance}${command ? `\n\n  ${command}` : ""}`,
    )

const verbs = {
  added: "add",
  updated: "update",
  removed: "remove",
  unchanged: "keep",
  conflict: "leave",
}

/** `ending` is what the command did beyond the sync. */
export const describe = ({ lane, data, evidence, concern }: Synced, ending?: string): string => {
  const { succeeded, failed } = evidence.index_page_update
  const command = evidence.auth_command ?? evidence.next_command
  const lines = [
    ...(data.plan?.changes ?? []).map(({ path, action }) => `Would ${verbs[action]} ${path}`),
    ...(data.plan?.summarize ?? []).map((path) => `Would summarise ${path}`),
    describeCounts("Pages", data.pages),
    Object.values(data.images).some(Boolean) && describeCounts("Images", data.images),
    data.plan
      ? `Summaries (${lane}): ${data.plan.summarize.length} to write.\nThis was a dry run: nothing was changed.`
      : `Summaries (${lane}): ${succeeded} new, ${failed} failed, ${data.summaries.missing} missing.\nIndex: ${data.index}`,
    ending,
    ...evidence.skipped_links.map((path) => `Skipped link: ${path}`),
    ...data.conflicts.map((path) => `Conflict: ${path}`),
    data.pages.conflicts + data.images.conflicts > 0 &&
      "Someone else's page, edit or link is there, and stays. Move it; --force discards a page or an edit.",
    evidence.failure_reason && `\nSummaries stopped early (${evidence.failure_reason}).`,
    concern?.guidance ??
      evidence.next_recommendation ??
      (failed > 0 && "The next sync tries the failed pages again."),
    command && `\n  ${command}`,
    ...describeIncidents(data.incidents, evidence.next_recommendation),
  ]
  return Output.harmless(lines.filter(Boolean).join("\n"))
}

const decodeDone = Schema.decodeUnknownOption(
  Schema.Struct({
    pages: Schema.Record({ key: Schema.String, value: Schema.Number }),
    incidents: Schema.Array(Incident),
    wiki_sync: Schema.optional(
      Schema.Struct({
        next_recommendation: Schema.optional(Schema.String),
        auth_command: Schema.optional(Schema.String),
      }),
    ),
  }),
)

/** Shows the job's progress. One that fails still tells of its pages, its incidents and a sign-in that is needed. */
export const watch = <A, R>(json: boolean, job: Effect.Effect<A, LanekeeperError, R>) =>
  Effect.tapError(ProgressBar.show(job), (error) =>
    Effect.transposeMapOption(
      json ? Option.none() : decodeDone(error.data),
      ({ pages, incidents, wiki_sync }) => {
        const signIn = wiki_sync?.auth_command
          ? `\n${wiki_sync.next_recommendation}\n\n  ${wiki_sync.auth_command}\n`
          : ""
        return Output.line(
          [
            describeCounts("Pages", pages) + signIn,
            ...describeIncidents(incidents, error.guidance),
          ].join("\n"),
        )
      },
    ),
  )
