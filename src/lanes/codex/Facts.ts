// What we know about Codex without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"
import { errors } from "./Errors.js"

export const cli = {
  program: "codex",
  signIn: "codex login",
  relocation: { variable: "CODEX_HOME", file: "auth.json" },
  // Codex ignores OPENAI_API_KEY.
  keys: ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"],
  subscriptionKeys: ["CODEX_ACCESS_TOKEN"],
  promptCommands: ["exec", "e", "review"],
  install: "npm install -g @openai/codex",
} as const satisfies Program

export const facts: Facts = {
  listOrder: 2,
  load: () => import("./Codex.js").then((module) => module.codex),
  cli,
  errors,
}
