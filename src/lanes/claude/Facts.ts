// What we know about Claude Code without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"

export const cli = {
  program: "claude",
  signIn: "claude auth login",
  relocation: { variable: "CLAUDE_CONFIG_DIR", file: ".credentials.json" },
  keys: ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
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
  failureTexts: {
    runtime_missing: [/native binary not installed/],
    model_invalid: [/issue with the selected model/],
    auth_required: [
      /failed to authenticate\./,
      /please run \/login/,
      /OAuth (?:access )?token (?:has expired|(?:has been )?revoked)/,
      /OAuth session expired/,
    ],
    quota: [/(?:hour|session|weekly) limit reached/],
    network: [/unable to connect to API/],
  },
  errorLines: {
    openings: [
      /You['’]ve hit your /,
      /API Error: /,
      /Invalid API key ·/,
      /Not logged in ·/,
      /Credit balance is too low/,
      /Failed to authenticate\./,
      /Claude (?:AI )?usage limit reached/,
      /(?:\d-hour|Session|Weekly) limit reached/,
      /claude native binary /,
      /OAuth token (?:has expired|revoked)/,
      /There['’]s an issue with the selected model/,
    ],
    events: [{ where: { type: "result", is_error: true }, textAt: ["result"] }],
  },
}
