// What we know about Codex without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"

export const cli = {
  program: "codex",
  signIn: "codex login",
  relocation: { variable: "CODEX_HOME", file: "auth.json" },
  // Codex ignores OPENAI_API_KEY.
  keys: ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"],
  install: "npm install -g @openai/codex",
} as const satisfies Program

export const facts: Facts = {
  listOrder: 2,
  load: () => import("./Codex.js").then((module) => module.codex),
  cli,
  failureTexts: {
    runtime_missing: [/Missing optional dependency @openai\/codex/],
    credits_depleted: [/quota exceeded\. Check your plan and billing/],
    account_ineligible: [/to use Codex with your ChatGPT plan, upgrade/],
    model_invalid: [/model is not supported when using/],
    auth_required: [
      /please log out and sign in/,
      /access token could not be refreshed/,
      /Not logged in\. Run `codex login`/,
      /Missing environment variable: `\w{1,40}_API_KEY/,
    ],
    capacity: [/model is at capacity/],
    network: [
      /stream disconnected before completion/,
      /workspace routing discovery (?:failed|timed out)/,
    ],
  },
  errorLines: {
    openings: [
      /You['’]ve hit your /,
      /Your access token /,
      /Quota exceeded\. /,
      /Reconnecting\.\.\. /,
      /unexpected status \d{3} /,
      /exceeded retry limit/,
      /stream disconnected before completion/,
      /We['’]re currently experiencing /,
      /Missing environment variable: `/,
      /Missing optional dependency @openai/,
      /Not logged in\. Run `codex login`/,
    ],
    events: [
      { where: { type: "error" }, textAt: ["message"] },
      { where: { type: "turn.failed" }, textAt: ["error", "message"] },
    ],
    stepHeadings: [/^(?:codex|thinking|exec|user)$/],
    // Codex ends with the number of tokens that it used, which may have a line of its own.
    trailers: [/tokens used/, /[\d,]+$/],
  },
}
