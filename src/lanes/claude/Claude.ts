// The claude lane runs Anthropic's Claude Code.
import * as Path from "node:path"
import { defineKind, type HomeContext } from "../define/Define.js"
import type { Access, Kind } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import { cli } from "./Facts.js"
import * as Output from "./Output.js"
import * as SignIn from "./SignIn.js"
import { withTools } from "./Tasks.js"
import * as Usage from "./Usage.js"

const debugLog = "debug.log"
const systemFile = "system.md"

const forgetfulArgs = [
  "--no-session-persistence",
  // The working folder lies directly in the home.
  `--debug-file=../${debugLog}`,
]

const toolLessArgs = [
  "--tools",
  "",
  "--strict-mcp-config",
  "--setting-sources",
  "",
  "--disable-slash-commands",
  "--safe-mode",
]

const env = ({ home, access, effort, settings: { base_url } }: HomeContext): Access["env"] => ({
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
  DISABLE_AUTOUPDATER: "1",
  DISABLE_TELEMETRY: "1",
  DISABLE_ERROR_REPORTING: "1",
  // Otherwise `@path` in a prompt pulls in any file of the user's, without a tool.
  CLAUDE_CODE_DISABLE_ATTACHMENTS: "1",
  // On macOS `~/.claude` may link to the user's own folder, of which a run may use only the login.
  CLAUDE_CONFIG_DIR: ".claude" in access.links ? Path.join(home, "config") : undefined,
  CLAUDE_SECURESTORAGE_CONFIG_DIR: access.env.CLAUDE_SECURESTORAGE_CONFIG_DIR,
  // We tell a pause from a lockout by whether Claude Code retries, so its retries must stay on. The
  // lane's `retry_budget` limits them.
  CLAUDE_CODE_MAX_RETRIES: undefined,
  ...(effort !== undefined && { CLAUDE_CODE_EFFORT_LEVEL: effort }),
  ...(base_url !== undefined && { ANTHROPIC_BASE_URL: base_url }),
})

export const claude: Kind = defineKind({
  program: cli.program,
  version: { args: ["--version"], minimum: "2.1.240" },
  takes: ["base_url"],
  provesToolLess: true,
  maxPromptBytes: 8 * 1024 * 1024,
  login: SignIn.login,
  // Without the gateway's address, a gateway's key would be sent to Anthropic.
  inherits: ["ANTHROPIC_BASE_URL"],
  env,
  follow: { log: debugLog },
  // Claude Code's own mode for a schema works through a tool, so a run could not be shown tool-less.
  accepts: { system: () => true },
  files: ({ system }) => (system === undefined ? {} : { [systemFile]: system }),
  args: ({ model, system }) => {
    const systemArgs = system === undefined ? [] : [`--system-prompt-file=../${systemFile}`]
    const modelArgs = model === undefined ? [] : [`--model=${model}`]
    return [...Output.streamingArgs, ...forgetfulArgs, ...toolLessArgs, ...systemArgs, ...modelArgs]
  },
  // Claude Code answers `/help` without the model, even when its commands are turned off.
  asText: Prompts.escapeSlashCommand,
  read: Output.read,
  reportsAnswering: true,
  quota: Usage.query([...forgetfulArgs, ...toolLessArgs]),
  withTools,
})
