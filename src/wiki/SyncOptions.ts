// The options of `wiki sync`, which `wiki publish` takes too.
import * as Schema from "effect/Schema"
import * as Field from "../core/Field.js"
import * as WikiHost from "./WikiHost.js"

const WebAddress = Field.Text.pipe(
  Schema.filter(
    (text) =>
      /^https?:$/.test(URL.parse(text)?.protocol ?? "") || "must be an http or https address",
  ),
)

export const Options = Schema.Struct({
  docs: Field.argument("DOCS", Field.Text, "The folder of Markdown pages"),
  out: Field.requiredFlag("WIKI", Field.Text, "The wiki's folder"),
  host: Field.flag("github|gitlab|folder", WikiHost.Name, "Where the wiki is read (as last time)"),
  sourceUrl: Field.flag("URL", WebAddress, "Where links that leave DOCS go (its git remote)"),
  exclude: Field.repeatedFlag("GLOB", "Leave these files out"),
  include: Field.repeatedFlag("GLOB", "Take these drafts, git-ignored files or .mdx pages too"),
  lane: Field.lanes,
  descriptions: Field.toggle("Take a page's description: as its summary, in place of a model's"),
  language: Field.flag("NAME", Field.Text, "The language of new summaries (each page's own)"),
  resummarize: Field.repeatedFlag("GLOB", "Summarise these pages again"),
  llmsTxt: Field.toggle("Also write the index as llms.txt"),
  pagesPerPrompt: Field.count("Summarise up to this many pages in one launch (1)"),
  concurrency: Field.count("Summarise fewer pages at once than the lane allows"),
  timeout: Field.positiveDuration("How long one summary may take (5m)"),
  deadline: Field.positiveDuration("End the summaries in time to finish within this long"),
  wait: Field.duration("Wait up to this long for a pending lane, or for another sync"),
  dryRun: Field.toggle("Show the plan; change and launch nothing"),
  force: Field.toggle("Overwrite pages that were changed in the wiki; allow removing most pages"),
  strict: Field.toggle("Exit with 1 if a summary is missing, or on a host if there is a conflict"),
})
export type Options = typeof Options.Type
