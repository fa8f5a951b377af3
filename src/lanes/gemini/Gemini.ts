// The gemini lane: Google's Gemini CLI.
import * as Path from "node:path"
import { defineKind } from "../define/Define.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import * as Output from "./Output.js"
import * as Preload from "./Preload.js"
import * as SignIn from "./SignIn.js"

const debugLog = "debug.log"

const toolLess = {
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  tools: { core: [] },
  hooksConfig: { enabled: false },
  skills: { enabled: false },
  experimental: { enableAgents: false },
  // Without the empty list it sends each GEMINI.md up to a repository's root.
  context: { includeDirectoryTree: false, memoryBoundaryMarkers: [] },
  advanced: { ignoreLocalEnv: true },
}

export const gemini = defineKind({
  program: "gemini",
  version: { args: ["--version"], minimum: "0.61.0" },
  takes: ["base_url"],
  provesToolLess: true,
  // It cuts stdin here, and carries on.
  maxPromptBytes: 8 * 1024 * 1024,
  login: SignIn.login,
  inherits: [
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_PROJECT_ID",
    "GOOGLE_CLOUD_LOCATION",
  ],
  env: ({ home, host, settings }) => ({
    GEMINI_CLI_HOME: home,
    GEMINI_CLI_NO_RELAUNCH: "true",
    NO_BROWSER: "true",
    // Only this log says why a login was not taken.
    GEMINI_DEBUG_LOG_FILE: Path.join(home, debugLog),
    NODE_OPTIONS: `${Variables.configured({ host, settings }).NODE_OPTIONS ?? ""} --require ${JSON.stringify(Path.join(home, Preload.file))}`,
    // A key, a Google login and Vertex AI each talk to another service.
    ...(settings.base_url !== undefined && {
      GOOGLE_GEMINI_BASE_URL: settings.base_url,
      CODE_ASSIST_ENDPOINT: settings.base_url,
      GOOGLE_VERTEX_BASE_URL: settings.base_url,
    }),
  }),
  files: ({ access }) => ({
    ".gemini/settings.json": JSON.stringify({ ...toolLess, security: { auth: access.settings } }),
    ".gemini/policies/deny.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n',
    // Its search for variables ends at the first such file.
    ".env": "",
    [Preload.file]: Preload.script,
  }),
  follow: { log: debugLog },
  // Left to choose a model, it spends a second request on each prompt.
  args: ({ model = "flash" }) => [
    ...["-o", "stream-json", `--model=${model}`, "--skip-trust"],
    ...["-e", "none", "--allowed-mcp-server-names", "none"],
  ],
  // No setting keeps `@path` from pulling in a file.
  asText: (prompt) => Prompts.asNoCommand(prompt).replace(/(?<!\\)@/g, "\\@"),
  read: Output.read,
})
