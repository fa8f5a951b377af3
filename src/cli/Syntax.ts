// A command's flags and arguments as plain data, read off its `@effect/cli` definition so that they stand once.
import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import type { HelpDoc } from "@effect/cli/HelpDoc"
import type { Span } from "@effect/cli/HelpDoc/Span"
import type { Usage } from "@effect/cli/Usage"
import * as Option from "effect/Option"

export interface Parameter {
  /** `--lane`, or an argument's `DOCS`. */
  readonly name: string
  /** `-c`, beside `--compact`. */
  readonly short: string | undefined
  /** The name of a flag's value, if it takes one. */
  readonly value: string | undefined
  readonly required: boolean
  readonly repeats: boolean
  readonly description: string
}

export interface Syntax {
  readonly path: ReadonlyArray<string>
  readonly summary: string
  readonly example: string
  readonly flags: ReadonlyArray<Parameter>
  readonly operands: ReadonlyArray<Parameter>
}

export const config = CliConfig.make({
  isCaseSensitive: true,
  showBuiltIns: false,
  autoCorrectLimit: 0,
})

const spanText = (span: Span): string => {
  if (span._tag === "Sequence") return spanText(span.left) + spanText(span.right)
  return typeof span.value === "string" ? span.value : spanText(span.value)
}

const flatten = (doc: HelpDoc): ReadonlyArray<HelpDoc> =>
  doc._tag === "Sequence" ? [...flatten(doc.left), ...flatten(doc.right)] : [doc]

/** A document's paragraphs, without the colours that `@effect/cli` would add even to a pipe. */
export const paragraphs = (doc: HelpDoc): ReadonlyArray<string> =>
  flatten(doc).flatMap((part) => (part._tag === "Paragraph" ? [spanText(part.value)] : []))

const isShort = (name: string) => /^-\w$/.test(name)

const parametersOf = (
  usage: Usage,
  required = true,
  repeats = false,
): Array<Omit<Parameter, "description">> => {
  switch (usage._tag) {
    case "Named":
      return [
        {
          name: usage.names.find((name) => !isShort(name)) ?? "",
          short: usage.names.find(isShort),
          value: Option.getOrUndefined(usage.acceptedValues),
          required,
          repeats,
        },
      ]
    case "Optional":
      return parametersOf(usage.usage, false, repeats)
    case "Repeated":
      return parametersOf(usage.usage, false, true)
    case "Concat":
    case "Alternation":
      return [usage.left, usage.right].flatMap((side) => parametersOf(side, required, repeats))
    default:
      return []
  }
}

export const of = <Name extends string, R, E, A>(
  parents: ReadonlyArray<string>,
  {
    command,
    example,
  }: { readonly command: Command.Command<Name, R, E, A>; readonly example: string },
): Syntax => {
  const help = Command.getHelp(command, config)
  const definitions = flatten(help).flatMap((part) =>
    part._tag === "DescriptionList" ? part.definitions : [],
  )
  // The first paragraph of a definition is the library's own, about the type. Ours is the second.
  const descriptions = new Map(
    definitions.map(([term, body]) => [
      /--[\w-]+|<[^>]+>/.exec(spanText(term))?.[0],
      paragraphs(body)[1],
    ]),
  )
  const [self, ...parameters] = parametersOf(Command.getUsage(command)).map((parameter) => ({
    ...parameter,
    name: parameter.name.replace(/[<>]/g, ""),
    description: descriptions.get(parameter.name) ?? "",
  }))
  return {
    path: [...parents, self?.name ?? ""],
    summary: paragraphs(help).join(" "),
    example,
    flags: parameters.filter(({ name }) => name.startsWith("-")),
    operands: parameters.filter(({ name }) => !name.startsWith("-")),
  }
}
