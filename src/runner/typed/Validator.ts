// Compiles a JSON Schema with Ajv, which fetches no `$ref`. It is loaded only when one is given.
import { Ajv, type ErrorObject, type Options } from "ajv"
import { Ajv2019 } from "ajv/dist/2019.js"
import { Ajv2020 } from "ajv/dist/2020.js"
import { fullFormats } from "ajv-formats/dist/formats.js"
import type { JsonObject } from "../../core/LooseJson.js"
import { orUndefined } from "../../core/Try.js"

export interface Validator {
  /** Gives a sentence for each thing that is wrong with a value. */
  readonly findErrors: (json: unknown) => ReadonlyArray<string>
  /** The keywords and formats that are not known, and so are not checked. */
  readonly warnings: ReadonlyArray<string>
}

/** A schema that names no draft is of 2020-12, unless it has the older form of a tuple. */
const ajvFor = ({ $schema, ...rest }: JsonObject, options: Options) => {
  const namesDraft = $schema !== undefined && !/json-schema\.org\/schema#?$/.test(String($schema))
  const usual = JSON.stringify(rest).includes('"items":[') ? "draft-07" : "2020-12"
  const draft = namesDraft ? String($schema) : usual
  if (/draft-0[67]/.test(draft)) return new Ajv(options)
  if (draft.includes("2019-09")) return new Ajv2019(options)
  if (draft.includes("2020-12")) return new Ajv2020(options)
  throw new Error("its $schema must be draft-06, draft-07, 2019-09 or 2020-12")
}

/** The model is told these, so they name what Ajv's own messages leave out. */
const describe = ({ instancePath, message, params }: ErrorObject): string => {
  const detail: unknown = params.allowedValues ?? params.allowedValue ?? params.additionalProperty
  return `${instancePath || "/"}: ${message}${detail === undefined ? "" : ` (${JSON.stringify(detail)})`}`
}

/** Many patterns are written for engines that take an escape such as `\-`, which the `u` flag refuses. */
const regExp = Object.assign(
  (pattern: string, flags: string) =>
    orUndefined(() => new RegExp(pattern, flags)) ?? new RegExp(pattern),
  { code: "new RegExp" },
)

const unknownFormats = (schema: JsonObject): ReadonlyArray<string> =>
  Array.from(
    JSON.stringify(schema).matchAll(/"format":"([^"\\]*)"/g),
    ([, name = ""]) => name,
  ).filter((name) => !Object.hasOwn(fullFormats, name))

/** It throws if the schema is not valid. */
export const compile = (schema: JsonObject): Validator => {
  const warnings = new Set<string>()
  const warn = (text: unknown) => warnings.add(String(text).replace("strict mode: ", ""))
  const ajv = ajvFor(schema, {
    allErrors: true,
    strict: false,
    strictSchema: "log",
    strictNumbers: true,
    ownProperties: true,
    code: { regExp },
    formats: fullFormats,
    logger: { log: warn, warn, error: warn },
  })
  for (const name of unknownFormats(schema)) {
    ajv.addFormat(name, true)
    warn(`unknown format: "${name}"`)
  }
  // Ajv would answer `$async` with a promise, which passes for true.
  const { $schema: _draft, $async: _async, ...plain } = schema
  const validate = ajv.compile(plain)
  // A schema that only refers to itself compiles, and then overflows the stack on any value.
  validate(null)
  return {
    findErrors: (json) => (validate(json) ? [] : (validate.errors ?? []).map(describe)),
    warnings: [...warnings],
  }
}
