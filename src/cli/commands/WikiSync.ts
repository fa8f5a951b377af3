import * as Command from "@effect/cli/Command"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Wiki from "../Wiki.js"

export const example = "lanekeeper wiki sync docs --out ../project.wiki"

export const command = Command.make(
  "sync",
  { ...Wiki.syntax, common: Flags.common },
  ({ common, ...options }) =>
    call(
      common,
      (lanekeeper) => Wiki.watch(common.json, lanekeeper.wikiSync(options)),
      Wiki.describe,
    ),
).pipe(Command.withDescription("Mirror Markdown pages, and keep Index.md with a summary of each"))
