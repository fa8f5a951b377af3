// What we know about Gemini CLI without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"
import { errors } from "./Errors.js"

export const cli: Program = {
  program: "gemini",
  // Gemini CLI has no command for signing in. It asks when it starts.
  signIn: "gemini",
  relocation: { variable: "GEMINI_CLI_HOME", file: ".gemini/oauth_creds.json" },
  keys: ["GEMINI_API_KEY"],
  cloudSwitches: ["GOOGLE_GENAI_USE_VERTEXAI"],
  install: "npm install -g @google/gemini-cli",
}

export const facts: Facts = {
  listOrder: 3,
  load: () => import("./Gemini.js").then((module) => module.gemini),
  cli,
  errors,
}
