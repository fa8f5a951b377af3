// What we know about agy without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"
import { errors } from "./Errors.js"

export const cli: Program = {
  program: "agy",
  signIn: "agy -p 'Reply with exactly OK.' --print-timeout 5m",
  relocation: {
    variable: "HOME",
    file: ".gemini/antigravity-cli/antigravity-oauth-token",
    prefix: "AGY_CLI_FORCE_FILE_TOKEN_STORAGE=true",
  },
  keys: [],
}

export const facts: Facts = {
  listOrder: 1,
  load: () => import("./Agy.js").then((module) => module.agy),
  cli,
  errors,
}
