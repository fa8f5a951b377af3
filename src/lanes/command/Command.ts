// The command lane runs any program that reads a prompt on stdin and prints an answer.
import { defineKind } from "../define/Define.js"
import type { Kind, Question } from "../Lane.js"
import { placeholder } from "../Model.js"
import * as Variables from "../Variables.js"

const args = ({ site, model }: Question): ReadonlyArray<string> => {
  const configured = site.settings.command?.slice(1) ?? []
  if (model === undefined) return configured
  // A function keeps `replaceAll` from giving a `$` in the model's name a special meaning.
  return configured.map((argument) => argument.replaceAll(placeholder, () => model))
}

const base = defineKind({ program: "command", takes: ["command"], args })

/** We do not know which files the program needs, so the lane's settings may give it a real HOME. */
const home: Kind["home"] = (site, access, folder) => {
  const temporary = base.home(site, access, folder)
  const { HOME } = Variables.configured(site)
  return HOME === undefined ? temporary : { ...temporary, env: { ...temporary.env, HOME } }
}

export const command: Kind = { ...base, home }
