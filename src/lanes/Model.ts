// Chooses the model of a run, and checks that its name is safe to pass to the lane's program.
import * as Either from "effect/Either"
import { InvalidInput, usage } from "../core/Errors.js"
import * as ModelName from "../core/ModelName.js"
import type { Account } from "./Lane.js"

/** In a command lane's arguments, this stands for the model. */
export const placeholder = "{model}"

const misconfigured = (guidance: string): Either.Either<never, InvalidInput> =>
  Either.left(new InvalidInput({ reason: "config_invalid", guidance }))

/** The caller's model, or else the lane's own. */
export const choose = (
  { name, settings }: Account,
  requested: string | undefined,
): Either.Either<string | undefined, InvalidInput> => {
  const model = requested ?? settings.model
  const args = settings.command?.slice(1) ?? []
  const hasPlaceholder = args.some((argument) => argument.includes(placeholder))

  if (model === undefined) {
    if (!hasPlaceholder) return Either.right(undefined)
    return misconfigured(
      `lanes.${name}.command has ${placeholder}, but there is no model. Set lanes.${name}.model.`,
    )
  }

  // The argument with the placeholder may be a shell script, which calls for the stricter check.
  const flaw = hasPlaceholder ? ModelName.flawInScript(model) : ModelName.flawAsArgument(model)
  if (flaw === undefined) return Either.right(model)
  if (requested === undefined) return misconfigured(`lanes.${name}.model ${flaw}.`)
  return Either.left(usage(`The model for ${name} ${flaw}.`))
}

/** The lane as if the model were its own. A model's provider may decide which sign-in is used. */
export const applyTo = <A extends Account>(lane: A, model: string | undefined): A =>
  model === undefined ? lane : { ...lane, settings: { ...lane.settings, model } }
