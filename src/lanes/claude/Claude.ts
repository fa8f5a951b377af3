// The claude lane: Anthropic's Claude Code.
import * as Path from "node:path"
import { defineKind } from "../define/Define.js"
import * as Prompts from "../Prompts.js"
import * as Output from "./Output.js"
import * as SignIn from "./SignIn.js"

const switches = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
  DISABLE_AUTOUPDATER: "1",
  DISABLE_TELEMETRY: "1",
  DISABLE_ERROR_REPORTING: "1",
  // Otherwise `@path` pulls in any file of the user's, with no tool.
  CLAUDE_CODE_DISABLE_ATTACHMENTS: "1",
}

export const claude = defineKind({
  program: "claude",
  version: { args: ["--version"], minimum: "2.1.240" },
  takes: ["base_url"],
  provesToolLess: true,
  maxPromptBytes: 8 * 1024 * 1024,
  login: SignIn.login,
  // A gateway's key must not go to Anthropic for want of the gateway's address.
  inherits: ["ANTHROPIC_BASE_URL"],
  env: ({ home, access, settings: { base_url } }) => ({
    ...switches,
    // On macOS `~/.claude` may lead to the user's own folder, of which a run must use only the login.
    CLAUDE_CONFIG_DIR: ".claude" in access.links ? Path.join(home, "config") : undefined,
    CLAUDE_SECURESTORAGE_CONFIG_DIR: access.env.CLAUDE_SECURESTORAGE_CONFIG_DIR,
    // Whether it retries tells a pause from a lockout. The lane's retry_budget bounds that.
    CLAUDE_CODE_MAX_RETRIES: undefined,
    ...(base_url !== undefined && { ANTHROPIC_BASE_URL: base_url }),
  }),
  args: ({ model }) => [
    ...[
      "-p",
      "--output-format",
      "stream-json",
      "--verbose",
      "--include-partial-messages",
      "--no-session-persistence",
    ],
    ...[
      "--tools",
      "",
      "--strict-mcp-config",
      "--setting-sources",
      "",
      "--disable-slash-commands",
      "--safe-mode",
    ],
    ...(model === undefined ? [] : [`--model=${model}`]),
  ],
  // Even with commands off, `/help` is answered without the model.
  asText: Prompts.asNoCommand,
  read: Output.read,
  reportsAnswering: true,
})
