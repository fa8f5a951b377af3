import * as Options from "@effect/cli/Options"
import * as Option from "effect/Option"

export const toggle = (name: string, description: string) =>
  Options.withDescription(Options.boolean(name), description)

export const required = (name: string, value: string, description: string) =>
  Options.text(name).pipe(Options.withPseudoName(value), Options.withDescription(description))

export const optional = (name: string, value: string, description: string) =>
  required(name, value, description).pipe(Options.optional, Options.map(Option.getOrUndefined))

export const lanes = Options.repeated(
  required("lane", "NAME", "The lane; repeat it for a fallback order"),
)

export const timeout = (description: string) => optional("timeout", "DURATION", description)

export const common = {
  json: toggle("json", "Print the result as one JSON document"),
  config: optional("config", "FILE", "The configuration file"),
  verbose: toggle("verbose", "Also log how each launch ended, on stderr"),
}
