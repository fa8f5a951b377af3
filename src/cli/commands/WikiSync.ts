import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Synced } from "../../wiki/Sync.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"

/** A failed sync may have mirrored the pages too, and then says so. */
const decodePages = Schema.decodeUnknownOption(Schema.Record({ key: Schema.String, value: Schema.Number }))

const describePages = (pages: Readonly<Record<string, number>>) =>
  `Pages: ${Object.entries(pages)
    .map(([what, count]) => `${count} ${what}`)
    .join(", ")}.`

const describe = ({ lane, data, evidence }: Synced) => {
  const { succeeded, failed } = evidence.index_page_update
  const lines = [
    describePages(data.pages),
    `Summaries (${lane}): ${succeeded} new, ${failed} failed, ${data.summaries.missing} missing.`,
    `Index: ${data.index}`,
    ...data.conflicts.map((path) => `Conflict: ${path}`),
    data.conflicts.length > 0 &&
      "Someone else's page, edit or link is there, and stays. Move it; --force discards a page or an edit.",
    evidence.failure_reason && `\nStopped early (${evidence.failure_reason}). ${evidence.next_recommendation}`,
    evidence.next_command && `\n  ${evidence.next_command}`,
    !evidence.failure_reason && failed > 0 && "The next sync tries the failed pages again.",
  ]
  return Output.harmless(lines.filter(Boolean).join("\n"))
}

export const example = "lanekeeper wiki sync docs --out ../project.wiki"

export const command = Command.make(
  "sync",
  {
    docs: Args.withDescription(Args.text({ name: "DOCS" }), "The folder of Markdown pages"),
    out: Flags.required("out", "WIKI", "The wiki's folder"),
    lane: Flags.lanes,
    concurrency: Flags.optional("concurrency", "N", "Summarise fewer pages at once than the lane allows").pipe(
      Options.map((count) => (count === undefined ? undefined : Number(count))),
    ),
    timeout: Flags.timeout("How long one summary may take (5m)"),
    force: Flags.toggle("force", "Overwrite pages that were changed in the wiki"),
    common: Flags.common,
  },
  ({ common, ...options }) =>
    Effect.tapError(
      call(common, (lanekeeper) => lanekeeper.wikiSync(options), describe),
      (error) =>
        Option.match(common.json || error._tag === "Exit" ? Option.none() : decodePages(error.data.pages), {
          onNone: () => Effect.void,
          onSome: (pages) => Output.line(describePages(pages)),
        }),
    ),
).pipe(Command.withDescription("Mirror Markdown pages, and keep Index.md with a summary of each"))
