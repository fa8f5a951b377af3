// The command lane: any program that reads a prompt on stdin and prints an answer.
import { defineKind } from "../define/Define.js"
import type { Kind } from "../Lane.js"
import * as Variables from "../Variables.js"
import { placeholder } from "./Model.js"

const base = defineKind({
  program: "command",
  takes: ["command"],
  args: ({ site, model }) =>
    (site.settings.command ?? [])
      .slice(1)
      .map((word) => (model === undefined ? word : word.replaceAll(placeholder, () => model))),
})

export const command: Kind = {
  ...base,
  home: (site, access, folder) => {
    const home = base.home(site, access, folder)
    // We know none of its files, so the lane may ask for the user's home, with all that is in it.
    const { HOME } = Variables.configured(site)
    return HOME === undefined ? home : { ...home, env: { ...home.env, HOME } }
  },
}
