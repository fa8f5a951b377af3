// Checks a model's name. It becomes an argument of a program, and in a command lane perhaps a word
// of a shell script.
import * as Schema from "effect/Schema"

// A leading dash would make an option, and so would one after a space if the program splits its
// value into words.
const argument = /^(?!-|.*\s-)\P{Cc}{1,2048}$/u

// agy's labels, such as `Gemini 3.8 Flash (Low)`, are why spaces and parentheses pass.
const name = /^(?![ #])[\p{L}\p{M}\p{N}_@/.~:+,#=?()[\] -]+$/u

/** What is wrong with a name that a program gets as an argument, if anything. */
export const flawAsArgument = (model: string): string | undefined =>
  argument.test(model)
    ? undefined
    : "must be a model's name: up to 2048 characters, with no control character and no word that starts with a dash"

const flawAsName = (model: string): string | undefined =>
  name.test(model)
    ? flawAsArgument(model)
    : "must be a model's name: letters, digits, spaces and _ - . : / @ + , # ~ = ? [ ] ( )"

/** What is wrong with a name that a shell may read, if anything. */
export const flawInScript = (model: string): string | undefined =>
  /[ ()]/.test(model)
    ? "goes into the lane's command, which a shell may read, so it can have no space or parenthesis"
    : flawAsName(model)

/**
 * A caller's model. The caller may be an agent, and any lane may get the name, so it must look like
 * one.
 */
export const ModelName: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter(flawAsName, { jsonSchema: {} }),
)
