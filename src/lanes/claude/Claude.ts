// The claude lane: Anthropic's Claude Code.
import * as Path from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { defineKind } from "../define/Define.js"
import * as Programs from "../Programs.js"
import * as Prompts from "../Prompts.js"
import * as Output from "./Output.js"

const { maybe } = Decode

const decodeLogin = Decode.json(
  Schema.Struct({ claudeAiOauth: maybe(Schema.Struct({ refreshToken: maybe(Schema.String) })) }),
)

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
  version: { args: ["--version"], minimum: "2.1.358" },
  takes: ["base_url"],
  provesToolLess: true,
  maxPromptBytes: 8 * 1024 * 1024,
  login: {
    keys: ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    command: Programs.byKind.claude.signIn,
    stored: {
      file: ".claude/.credentials.json",
      moved: ({ CLAUDE_CONFIG_DIR }) => CLAUDE_CONFIG_DIR && Path.join(CLAUDE_CONFIG_DIR, ".credentials.json"),
      keychain: true,
      holdsCredential: (text) =>
        Option.map(decodeLogin(text), (login) => Boolean(login.claudeAiOauth?.refreshToken?.trim())),
    },
  },
  // A gateway's key must not go to Anthropic for want of the gateway's address.
  inherits: ["ANTHROPIC_BASE_URL"],
  env: ({ settings: { base_url } }) => ({
    ...switches,
    CLAUDE_CONFIG_DIR: undefined,
    // Whether it retries tells a pause from a lockout. The lane's retry_budget bounds that.
    CLAUDE_CODE_MAX_RETRIES: undefined,
    ...(base_url !== undefined && { ANTHROPIC_BASE_URL: base_url }),
  }),
  args: ({ model }) => [
    ...["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence"],
    ...["--tools", "", "--strict-mcp-config", "--setting-sources", "", "--disable-slash-commands", "--safe-mode"],
    ...(model === undefined ? [] : [`--model=${model}`]),
  ],
  // Even with commands off, `/help` is answered without the model.
  asText: Prompts.asNoCommand,
  read: Output.read,
  reportsAnswering: true,
})
