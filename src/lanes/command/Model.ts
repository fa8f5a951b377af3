// The model of a run, and the `{model}` in a command lane's arguments.
import * as Either from "effect/Either"
import { InvalidInput, usage } from "../../core/Errors.js"
import * as ModelName from "../../core/ModelName.js"
import type { Account } from "../Lane.js"

export const placeholder = "{model}"

/** The caller's model or else the lane's own, unless it cannot safely be given to the lane's program. */
export const choose = (
  { name, settings }: Account,
  requested: string | undefined,
): Either.Either<string | undefined, InvalidInput> => {
  const model = requested ?? settings.model
  const isPasted = settings.command?.slice(1).some((argument) => argument.includes(placeholder))
  const misconfigured = (guidance: string) =>
    Either.left(new InvalidInput({ reason: "config_invalid", guidance }))
  if (model === undefined) {
    return isPasted
      ? misconfigured(
          `lanes.${name}.command has ${placeholder}, but there is no model. Set lanes.${name}.model.`,
        )
      : Either.right(undefined)
  }
  const flaw = isPasted ? ModelName.flawInScript(model) : ModelName.flawAsArgument(model)
  if (flaw === undefined) return Either.right(model)
  return requested === undefined
    ? misconfigured(`lanes.${name}.model ${flaw}.`)
    : Either.left(usage(`The model for ${name} ${flaw}.`))
}
