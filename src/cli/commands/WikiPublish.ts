import * as Command from "@effect/cli/Command"
import type { Published } from "../../wiki/publish/Publish.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Wiki from "../Wiki.js"

const delivery = ({ data, evidence }: Published, push: boolean) => {
  const target = `${evidence.remote} ${evidence.remote_ref?.replace("refs/heads/", "")}`
  if (data.plan)
    return `Nothing was fetched. Would commit on ${evidence.branch}${push ? `, and push to ${target}` : ""}.`
  const committed = data.commit
    ? `Committed ${data.commit.slice(0, 7)} on ${evidence.branch}.`
    : "Nothing to commit."
  return `${committed} ${data.pushed ? `Pushed to ${target}.` : push ? "Nothing to push." : "Not pushed."}`
}

export const example =
  'lanekeeper wiki publish docs --out ../project.wiki --message "Update the guides"'

export const command = Command.make(
  "publish",
  {
    ...Wiki.syntax,
    message: Flags.optional("message", "TEXT", "The commit's message"),
    noPush: Flags.toggle("no-push", "Commit, and leave the push to you"),
    common: Flags.common,
  },
  ({ common, noPush, ...options }) =>
    call(
      common,
      (lanekeeper) =>
        Wiki.watch(common.json, lanekeeper.wikiPublish({ ...options, push: !noPush })),
      (published) =>
        Wiki.describe(
          { ...published, evidence: published.data.wiki_sync },
          delivery(published, !noPush),
        ),
    ),
).pipe(Command.withDescription("Sync, then commit and push the wiki's git checkout"))
