// Writes the configuration's JSON Schema, from the built library.

import { writeFileSync } from "node:fs"
import * as JSONSchema from "effect/JSONSchema"
import { Settings } from "../dist/lib/core/Settings.js"
import { kindNames } from "../dist/lib/lanes/Programs.js"

// `core` knows no lane, so the built-in kinds are named here.
const withKinds = (text) =>
  text.replace("A built-in kind", `A built-in kind (${kindNames.join(", ")})`)

const schema = { ...JSONSchema.make(Settings), title: "lanekeeper's configuration" }
writeFileSync(
  new URL("../dist/config.schema.json", import.meta.url),
  `${withKinds(JSON.stringify(schema, null, 2))}\n`,
)
