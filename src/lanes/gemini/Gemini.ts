// The gemini lane: Google's Gemini CLI.
import * as Path from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { defineKind, type Setting } from "../define/Define.js"
import * as Programs from "../Programs.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import * as Output from "./Output.js"

const loginFile = ".gemini/oauth_creds.json"

// It echoes the prompt on stdout and exits without waiting for the pipe, which loses the answer behind a long one.
const flush = { file: "flush.cjs", script: "process.stdout._handle?.setBlocking?.(true)\n" }

const decodeLogin = Decode.json(Schema.Struct({ refresh_token: Decode.maybe(Schema.String) }))

const authType = (setting: Setting) => {
  if (Variables.configured(setting).GOOGLE_GENAI_USE_VERTEXAI === "true") return "vertex-ai"
  return loginFile in setting.access.links ? "oauth-personal" : "gemini-api-key"
}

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
  version: { args: ["--version"], minimum: "0.72.0" },
  takes: ["base_url"],
  provesToolLess: true,
  // It cuts stdin here, and carries on.
  maxPromptBytes: 8 * 1024 * 1024,
  login: {
    keys: ["GEMINI_API_KEY"],
    command: Programs.byKind.gemini.signIn,
    stored: {
      file: loginFile,
      moved: ({ GEMINI_CLI_HOME }) => GEMINI_CLI_HOME && Path.join(GEMINI_CLI_HOME, loginFile),
      // From `~/.env` it takes only the variables of a sign-in.
      others: { ".env": ".env", ".gemini/gemini-credentials.json": "gemini-credentials.json" },
      keychain: true,
      holdsCredential: (text) => Option.map(decodeLogin(text), (login) => Boolean(login.refresh_token?.trim())),
    },
  },
  inherits: ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION"],
  env: ({ home, host, settings }) => ({
    GEMINI_CLI_HOME: home,
    GEMINI_CLI_NO_RELAUNCH: "true",
    NO_BROWSER: "true",
    NODE_OPTIONS: `${Variables.configured({ host, settings }).NODE_OPTIONS ?? ""} --require ${JSON.stringify(Path.join(home, flush.file))}`,
    // A Google login talks to another service than a key does.
    ...(settings.base_url !== undefined && {
      GOOGLE_GEMINI_BASE_URL: settings.base_url,
      CODE_ASSIST_ENDPOINT: settings.base_url,
    }),
  }),
  files: (setting) => ({
    ".gemini/settings.json": JSON.stringify({ ...toolLess, security: { auth: { selectedType: authType(setting) } } }),
    ".gemini/policies/deny.toml": '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n',
    // Its search for variables ends at the first such file.
    ".env": "",
    [flush.file]: flush.script,
  }),
  // Left to choose a model, it spends a second request on each prompt.
  args: ({ model = "flash" }) => [
    ...["-o", "stream-json", `--model=${model}`, "--skip-trust"],
    ...["-e", "none", "--allowed-mcp-server-names", "none"],
  ],
  // No setting keeps `@path` from pulling in a file.
  asText: (prompt) => Prompts.asNoCommand(prompt).replace(/(?<!\\)@/g, "\\@"),
  read: Output.read,
})
