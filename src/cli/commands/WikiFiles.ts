// The lines of a sync's report that are about its files and their links.
import * as Record from "effect/Record"
import { plural } from "../../core/Plural.js"
import { oneLine } from "../../wiki/Markdown.js"
import type * as Sync from "../../wiki/Sync.js"
import * as WikiHost from "../../wiki/WikiHost.js"

type Data = Sync.Synced["data"]

export const describeActions = (what: string, counts: Data["pages"]): string => {
  const parts = Object.entries(counts).map(([action, count]) =>
    action === "conflicts" ? plural(count, "conflict") : `${count} ${action}`,
  )
  return `${what}: ${parts.join(", ")}.`
}

const verbs = {
  added: "add",
  updated: "update",
  removed: "remove",
  unchanged: "keep",
  conflict: "leave",
}

export const describePlan = ({ plan }: Data): ReadonlyArray<string> =>
  plan?.changes.map(({ path, action }) => `Would ${verbs[action]} ${path}`) ?? []

const leftOutLabels: Readonly<Record<keyof Data["left_out"], string>> = {
  excluded: "excluded",
  git_ignored: "ignored by git",
  drafts: "marked as draft",
  mdx: "in MDX",
  symbolic_links: "behind a symbolic link",
  unreadable: "unreadable or too large",
  refused_by_git: "refused by git",
}

const describeLeftOut = ({ left_out }: Data): string | false => {
  const parts = Record.toEntries(left_out)
    .filter(([, count]) => count > 0)
    .map(([reason, count]) => `${count} ${leftOutLabels[reason]}`)
  return parts.length > 0 && `Left out: ${parts.join(", ")}.`
}

const describeLinks = ({ host, links }: Data): string | false =>
  host !== "folder" &&
  `Links (${WikiHost.labels[host]}): ${links.rewritten} rewritten, ${links.broken.length} broken, ${links.missing_anchors.length} to a missing anchor.`

export const describeCounts = (data: Data): ReadonlyArray<string | false> => [
  describeActions("Pages", data.pages),
  Object.values(data.images).some(Boolean) && describeActions("Images", data.images),
  Object.values(data.files).some(Boolean) && describeActions("Other files", data.files),
  describeLinks(data),
  describeLeftOut(data),
]

const whyBroken: Readonly<Record<Data["links"]["broken"][number]["reason"], string>> = {
  not_found: "not found",
  ambiguous: "several files fit",
  left_out: "a draft, or ignored by git",
  no_source_url: "not in the wiki; give --source-url",
}

const maxListedLinks = 10

const describeBadLinks = ({ links }: Data): ReadonlyArray<string | false> => {
  const lines = [
    ...links.broken.map(
      ({ page, line, target, reason }) =>
        `Broken link: ${page}:${line}: ${target} (${whyBroken[reason]})`,
    ),
    ...links.missing_anchors.map(
      ({ page, line, target }) => `Missing anchor: ${page}:${line}: ${target}`,
    ),
  ]
  const unlisted = lines.length - maxListedLinks
  return [
    ...lines.slice(0, maxListedLinks).map(oneLine),
    unlisted > 0 && `And ${unlisted} more, which --json lists in data.links.`,
  ]
}

/** A warning on stderr has said already what to do about each conflict. */
export const describeProblems = ({
  data,
  evidence,
}: Sync.Synced): ReadonlyArray<string | false> => [
  ...describeBadLinks(data),
  ...evidence.skipped_links.map((path) => `Skipped link: ${path}`),
  ...data.conflicts.map((path) => `Conflict: ${path}`),
]
