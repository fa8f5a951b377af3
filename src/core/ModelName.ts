// What can be a model's name. It becomes an argument of a program, and in a command lane perhaps a word of a script.
import * as Schema from "effect/Schema"

// A leading dash would make an option, and so would one after a space if the program splits its value into words.
export const pattern = /^(?!.* -)[\w@/.~][\w@/.~:+,#()[\] -]{0,2047}$/

const expected =
  "must be a model's name: letters, digits, spaces and _ - . : / @ + , # ~ [ ] ( ), with no word that starts with a dash"

/** agy's labels, such as `Gemini 3.8 Flash (Low)`, are why spaces and parentheses pass. */
export const ModelName: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter((name) => pattern.test(name) || expected, { jsonSchema: { pattern: pattern.source } }),
)

/** Whether a shell would read a valid name as one word. */
export const isOneWord = (name: string): boolean => !/[ ()]/.test(name)
