// What we know about Claude Code without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"
import { errors } from "./Errors.js"

export const cli = {
  program: "claude",
  signIn: "claude auth login",
  relocation: { variable: "CLAUDE_CONFIG_DIR", file: ".credentials.json" },
  keys: ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
  subscriptionKeys: ["CLAUDE_CODE_OAUTH_TOKEN"],
  cloudSwitches: [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
  ],
  install: "npm install -g @anthropic-ai/claude-code",
} as const satisfies Program

export const facts: Facts = {
  listOrder: 4,
  load: () => import("./Claude.js").then((module) => module.claude),
  cli,
  errors,
}
