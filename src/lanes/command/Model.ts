// The `{model}` in a command lane's arguments.
import * as Either from "effect/Either"
import { InvalidInput, usage } from "../../core/Errors.js"
import * as ModelName from "../../core/ModelName.js"
import type { Account } from "../Lane.js"

export const placeholder = "{model}"

/** The caller's model or else the lane's own, unless the lane has a command that cannot be given it. */
export const choose = (
  { name, settings }: Account,
  requested: string | undefined,
): Either.Either<string | undefined, InvalidInput> => {
  const model = requested ?? settings.model
  const isPasted = settings.command?.slice(1).some((argument) => argument.includes(placeholder))
  if (!isPasted) return Either.right(model)

  const misconfigured = (guidance: string) => Either.left(new InvalidInput({ reason: "config_invalid", guidance }))
  if (model === undefined) {
    return misconfigured(`lanes.${name}.command has ${placeholder}, but there is no model. Set lanes.${name}.model.`)
  }
  if (ModelName.isOneWord(model)) return Either.right(model)
  const problem = `goes into the command of ${name}, which a shell may read, so it can have no space or parenthesis.`
  return requested === undefined
    ? misconfigured(`lanes.${name}.model ${problem}`)
    : Either.left(usage(`The model ${problem}`))
}
