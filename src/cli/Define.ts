// Defines a command from a schema of options. The schema's annotated fields give the `@effect/cli`
// flags and arguments, and also the plain description that the help and the completions are made
// of.
import * as Args from "@effect/cli/Args"
import type { CliApp } from "@effect/cli/CliApp"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Arr from "effect/Array"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import type * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Decode from "../core/Decode.js"
import { type InvalidInput, type LanekeeperError, usage } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import { Lanekeeper, type Operations } from "../Lanekeeper.js"
import * as Guard from "./Guard.js"
import type { CommandInfo, Parameter } from "./Help.js"
import * as Output from "./Output.js"
import * as Termination from "./Termination.js"

/** The flags that every command takes. */
const Common = Schema.Struct({
  json: Field.toggle("Print the result as one JSON document"),
  config: Field.flag("FILE", Field.Text, "The configuration file"),
  quiet: Field.toggle("Print only warnings and failures, and no report or progress"),
  verbose: Field.toggle("Also log how each launch ended, on stderr"),
})

/** `@effect/cli` drops what a handler returns, so the exit code comes back as a failure. */
export class Exit extends Data.TaggedError("Exit")<{ readonly code: number }> {}

/** A command or a group of commands. */
export interface Tree {
  // biome-ignore lint/suspicious/noExplicitAny: a command is invariant in its name and its arguments.
  readonly command: Command.Command<any, CliApp.Environment, InvalidInput | Exit, any>
  readonly infos: ReadonlyArray<CommandInfo>
}

export type Commands = Arr.NonEmptyReadonlyArray<Tree>

/** A field of the options that can be given on the command line. */
interface Declared {
  readonly key: string
  readonly syntax: Field.Syntax
  readonly parameter: Parameter
}

const nameOf = (key: string, syntax: Field.Syntax): string => {
  if (syntax.kind === "argument" || syntax.kind === "rest") return syntax.placeholder
  const words = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)
  return syntax.kind === "offSwitch" ? `--no-${words}` : `--${words}`
}

const declaredIn = <A, I>(options: Schema.Schema<A, I>): ReadonlyArray<Declared> =>
  SchemaAST.getPropertySignatures(options.ast).flatMap((field) => {
    const syntax = Field.syntaxOf(field)
    if (syntax === undefined) return []
    const key = String(field.name)
    const parameter: Parameter = {
      name: nameOf(key, syntax),
      short: syntax.kind === "switch" && syntax.short ? `-${syntax.short}` : undefined,
      value:
        syntax.kind === "flag" || syntax.kind === "repeatedFlag" ? syntax.placeholder : undefined,
      required: !field.isOptional,
      repeats: syntax.kind === "repeatedFlag" || syntax.kind === "rest",
      description: syntax.help,
    }
    return [{ key, syntax, parameter }]
  })

const commonFlags = declaredIn(Common)

/** Each parser allows its value to be absent. The schema then reports what is missing or wrong. */
const parserOf = ({
  syntax,
  parameter,
}: Declared): Options.Options<unknown> | Args.Args<unknown> => {
  const name = parameter.name.replace(/^--/, "")
  switch (syntax.kind) {
    case "switch":
      return Options.boolean(name)
    case "offSwitch":
      return Options.map(Options.boolean(name), (isOff) => !isOff)
    case "flag":
      return Options.text(name).pipe(
        Options.map(Guard.unescapeValue),
        Options.map<string, unknown>(syntax.fromText ?? identity),
        Options.optional,
        Options.map(Option.getOrUndefined),
      )
    case "repeatedFlag":
      return Options.map(Options.repeated(Options.text(name)), (values) =>
        values.length === 0 ? undefined : values.map(Guard.unescapeValue),
      )
    case "argument":
      return Args.map(Args.optional(Args.text({ name })), Option.getOrUndefined)
    case "rest":
      return Args.repeated(Args.text({ name }))
  }
}

type Parsed = Readonly<Record<string, unknown>>

/** Words a schema's complaint with the names that the user typed, such as `--idle-timeout`. */
const explain = (
  error: ParseResult.ParseError,
  declared: ReadonlyArray<Declared>,
): InvalidInput => {
  const typedName = (key: PropertyKey) =>
    declared.find((field) => field.key === key)?.parameter.name
  return usage(`${Decode.explain(error, ([key = ""]) => typedName(key) ?? String(key))}.`)
}

export interface Invocation {
  readonly json: boolean
  /** The configuration file, if one was named. */
  readonly config: string | undefined
  /** Decodes the command's options, or some of them. */
  readonly decode: <A, I>(options: Schema.Schema<A, I>) => Either.Either<A, InvalidInput>
}

interface About<A, I> {
  /** The words that call it, such as `wiki sync`. */
  readonly name: string
  readonly summary: string
  readonly example: string
  /** Usually a job's `Options`, perhaps with further fields that only the command line has. */
  readonly options: Schema.Schema<A, I>
}

/** Defines a command that prints for itself. Its handler gives the exit code. */
export const custom = <A, I>(
  definition: About<A, I> & {
    readonly handler: (
      invocation: Invocation,
    ) => Effect.Effect<number, InvalidInput, CliApp.Environment>
  },
): Tree => {
  const { name, summary, example } = definition
  const path = name.split(" ")
  const declared = [...declaredIn(definition.options), ...commonFlags]
  const parameters = declared.map(({ parameter }) => parameter)
  const [operands, flags] = Arr.partition(parameters, ({ name }) => name.startsWith("-"))

  const handler = Effect.fnUntraced(function* (parsed: Parsed) {
    const missing = declared.find(
      ({ key, parameter }) => parameter.required && parsed[key] === undefined,
    )
    if (missing !== undefined)
      return yield* Guard.refusal(path, `${name} needs ${missing.parameter.name}.`)

    const decode: Invocation["decode"] = (options) =>
      Either.mapLeft(Schema.decodeUnknownEither(options, { errors: "all" })(parsed), (error) =>
        explain(error, declared),
      )
    const { json = false, config, quiet, verbose } = yield* decode(Common)
    if (quiet && verbose) return yield* Guard.refusal(path, "Give --quiet or --verbose, not both.")
    const code = yield* definition.handler({ json, config, decode })
    return yield* new Exit({ code })
  })

  const parsers = Object.fromEntries(declared.map((field) => [field.key, parserOf(field)]))
  return {
    command: Command.make(path.at(-1) ?? name, parsers, handler),
    infos: [{ path, summary, example, flags, operands }],
  }
}

/** Makes a handler that runs `work` until it ends or a signal comes, and prints any failure. */
export const printingFailures =
  <R>(
    work: (invocation: Invocation) => Effect.Effect<number, LanekeeperError, R>,
    stdout?: Output.StdoutUse,
  ) =>
  (invocation: Invocation): Effect.Effect<number, never, R> =>
    Effect.catchAll(
      Termination.supervise(work(invocation)),
      Output.failure(invocation.json, stdout),
    )

/** Defines a command that calls one operation of the service and prints its result. */
export const operation = <A, I, O extends Outcome>(
  definition: About<A, I> & {
    readonly call: (
      lanekeeper: Operations,
      options: A,
      invocation: Invocation,
    ) => Effect.Effect<O, LanekeeperError, CliApp.Environment>
    /** The result for a person. */
    readonly describe: (outcome: O, options: A) => string
    /** What stdout holds without `--json`. The default is a report. */
    readonly stdout?: Output.StdoutUse
  },
): Tree => {
  const work = Effect.fnUntraced(function* (invocation: Invocation) {
    const options = yield* invocation.decode(definition.options)
    const outcome = yield* withService(invocation, (lanekeeper) =>
      definition.call(lanekeeper, options, invocation),
    )
    const text = definition.describe(outcome, options)
    return yield* Output.success(invocation.json, outcome, text, definition.stdout)
  })
  return custom({
    ...definition,
    handler: printingFailures(work, definition.stdout),
  })
}

/** Builds the service from the invocation's configuration, uses it, and releases it. */
export const withService = <A, E, R>(
  { config }: Invocation,
  use: (lanekeeper: Operations) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | InvalidInput, Exclude<R, Lanekeeper>> =>
  Effect.provide(Effect.flatMap(Lanekeeper, use), Lanekeeper.layerWith({ config }))

export const group = (name: string, members: Commands): Tree => ({
  command: Command.withSubcommands(
    Command.make(name),
    Arr.map(members, ({ command }) => command),
  ),
  infos: members.flatMap(({ infos }) => infos),
})
