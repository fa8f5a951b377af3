// What we know about Gemini CLI without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"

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
  failureTexts: {
    account_ineligible: [/\bIneligibleTierError\b/, /client is no longer supported for/],
    model_invalid: [/\bModelNotFoundError\b/],
    auth_required: [
      /please set an Auth method/,
      /Manual authorization is required/,
      /When using Vertex AI, you must specify/,
      /must specify the GEMINI_API_KEY/,
    ],
    quota: [/\bTerminalQuotaError\b/],
  },
  errorLines: {
    openings: [
      /You have exhausted your /,
      /Your prepayment credits /,
      /\[API Error: /,
      /(?:TerminalQuota|RetryableQuota|IneligibleTier|ModelNotFound)Error: /,
      /Error (?:authenticating|when talking to Gemini)/,
      /Attempt \d+ failed(?: with status|\. Retrying|: You have)/,
      /When using Gemini API/,
      /Please set an Auth method/,
    ],
    events: [
      { where: { type: "error" }, textAt: ["message"] },
      { where: { type: "result" }, textAt: ["error", "message"] },
    ],
  },
}
