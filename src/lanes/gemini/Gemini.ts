// The gemini lane runs Google's Gemini CLI.
import * as Path from "node:path"
import { defineKind, type HomeContext } from "../define/Define.js"
import type { Access, Kind } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import { cli } from "./Facts.js"
import * as Output from "./Output.js"
import * as Preload from "./Preload.js"
import * as SignIn from "./SignIn.js"
import { withTools } from "./Tasks.js"

const debugLog = "debug.log"
const systemFile = "system.md"

const toolLessSettings = {
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  tools: { core: [] },
  hooksConfig: { enabled: false },
  skills: { enabled: false },
  experimental: { enableAgents: false },
  // Without the empty list, Gemini CLI sends every GEMINI.md up to a repository's root.
  context: { includeDirectoryTree: false, memoryBoundaryMarkers: [] },
  advanced: { ignoreLocalEnv: true },
}

const thinking = (family: string, thinkingConfig: object) => ({
  match: { model: family },
  modelConfig: { generateContentConfig: { thinkingConfig } },
})

/** The two families of models measure their effort differently, and each refuses the other's way. */
const lowEffortSettings = {
  modelConfigs: {
    customOverrides: [
      thinking("chat-base-3", { thinkingLevel: "LOW" }),
      thinking("chat-base-2.5", { thinkingBudget: 512 }),
    ],
  },
}

const files = ({ access, system, effort }: HomeContext): Record<string, string> => {
  const settings = {
    ...toolLessSettings,
    ...(effort && lowEffortSettings),
    security: { auth: access.settings },
  }
  return {
    ".gemini/settings.json": JSON.stringify(settings),
    ".gemini/policies/deny.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n',
    // Gemini CLI searches upwards for variables, and stops at the first such file.
    ".env": "",
    [Preload.file]: Preload.script,
    ...(system !== undefined && { [systemFile]: system }),
  }
}

const env = (setting: HomeContext): Access["env"] => ({
  GEMINI_CLI_HOME: setting.home,
  GEMINI_CLI_NO_RELAUNCH: "true",
  NO_BROWSER: "true",
  ...(setting.system !== undefined && { GEMINI_SYSTEM_MD: Path.join(setting.home, systemFile) }),
  // Only this log says why a login was not accepted.
  GEMINI_DEBUG_LOG_FILE: Path.join(setting.home, debugLog),
  NODE_OPTIONS: Preload.nodeOptions(setting.home, Variables.configured(setting).NODE_OPTIONS),
  ...SignIn.serverVariables(setting),
})

export const gemini: Kind = defineKind({
  program: cli.program,
  version: { args: ["--version"], minimum: "0.61.0" },
  takes: ["base_url"],
  provesToolLess: true,
  // Gemini CLI cuts stdin at this size, and carries on.
  maxPromptBytes: 8 * 1024 * 1024,
  login: SignIn.login,
  inherits: [
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_PROJECT_ID",
    "GOOGLE_CLOUD_LOCATION",
  ],
  env,
  files,
  // Gemini CLI would replace these words in a system prompt.
  accepts: {
    system: (text) => !/\$\{(?:AgentSkills|SubAgents|AvailableTools|\w+_ToolName)\}/.test(text),
  },
  follow: { log: debugLog },
  // If Gemini CLI is left to choose a model, it spends a second request on each prompt.
  args: ({ model = "flash" }) => [
    "-o",
    "stream-json",
    `--model=${model}`,
    "--skip-trust",
    "-e",
    "none",
    "--allowed-mcp-server-names",
    "none",
  ],
  // No setting keeps `@path` from pulling in a file, so each `@` is escaped.
  asText: (prompt) => Prompts.escapeSlashCommand(prompt).replace(/(?<!\\)@/g, "\\@"),
  read: Output.read,
  withTools,
})
