// What we know about OpenCode without loading its lane. This file must not import Effect.
import type { Facts, Program } from "../Programs.js"
import { errors } from "./Errors.js"

/** The variables that OpenCode reads a key from, for its most used providers. */
export const keysByProvider: Readonly<Record<string, ReadonlyArray<string>>> = {
  opencode: ["OPENCODE_API_KEY"],
  "opencode-go": ["OPENCODE_API_KEY"],
  deepseek: ["DEEPSEEK_API_KEY"],
  openrouter: ["OPENROUTER_API_KEY"],
  anthropic: ["ANTHROPIC_API_KEY"],
  openai: ["OPENAI_API_KEY"],
  google: ["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"],
  groq: ["GROQ_API_KEY"],
  mistral: ["MISTRAL_API_KEY"],
  moonshotai: ["MOONSHOT_API_KEY"],
  togetherai: ["TOGETHER_API_KEY"],
  xai: ["XAI_API_KEY"],
  zai: ["ZHIPU_API_KEY"],
  "zai-coding-plan": ["ZHIPU_API_KEY"],
}

export const cli: Program = {
  program: "opencode",
  signIn: "opencode auth login",
  relocation: { variable: "XDG_DATA_HOME", file: "opencode/auth.json" },
  keys: [...new Set(Object.values(keysByProvider).flat())],
  promptCommands: ["run"],
  install: "npm install -g opencode-ai",
}

export const facts: Facts = {
  listOrder: 5,
  load: () => import("./OpenCode.js").then((module) => module.opencode),
  cli,
  errors,
}
