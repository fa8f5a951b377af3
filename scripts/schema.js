// Writes the configuration's JSON Schema, from the built library.
import { writeFileSync } from "node:fs"
import * as JSONSchema from "effect/JSONSchema"
import { Settings } from "../dist/lib/core/Settings.js"

const schema = { ...JSONSchema.make(Settings), title: "lanekeeper's configuration" }
writeFileSync(
  new URL("../dist/config.schema.json", import.meta.url),
  `${JSON.stringify(schema, null, 2)}\n`,
)
