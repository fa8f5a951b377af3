// Says whether OpenAI's server takes a JSON Schema for its strict mode. It refuses any other with
// a 400, so whatever is not known to fit goes into the prompt alone.
import * as Predicate from "effect/Predicate"
import { asArray, asObject, type JsonObject } from "../../core/LooseJson.js"

const knownKeywords = new Set([
  ...["$schema", "$defs", "$ref", "title", "description", "type", "enum", "anyOf"],
  ...["properties", "required", "additionalProperties", "items", "minItems", "maxItems"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
])

const maxDepth = 10

const isClosed = ({ properties, required, additionalProperties }: JsonObject): boolean => {
  const names = Object.keys(asObject(properties))
  const wanted = asArray(required)
  const requiresAll = wanted.length === names.length && names.every((name) => wanted.includes(name))
  return additionalProperties === false && Predicate.isRecord(properties) && requiresAll
}

const isStrict = (schema: unknown, depth: number): boolean => {
  if (!Predicate.isRecord(schema) || depth > maxDepth) return false
  const keywords = Object.keys(schema)
  if (!keywords.every((keyword) => knownKeywords.has(keyword))) return false
  if ("$ref" in schema)
    return keywords.length === 1 && /^#(?:\/\$defs\/[^/]+)?$/.test(String(schema.$ref))

  const types = [schema.type].flat()
  if (schema.type === undefined && schema.anyOf === undefined) return false
  if (types.includes("object") && !isClosed(schema)) return false
  if (types.includes("array") && schema.items === undefined) return false
  const inner = [
    ...Object.values(asObject(schema.properties)),
    ...Object.values(asObject(schema.$defs)),
    ...asArray(schema.anyOf),
    ...(schema.items === undefined ? [] : [schema.items]),
  ]
  return inner.every((each) => isStrict(each, depth + 1))
}

export const fits = (schema: JsonObject): boolean =>
  schema.type === "object" && schema.anyOf === undefined && isStrict(schema, 1)
