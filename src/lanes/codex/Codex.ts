// The codex lane: OpenAI's Codex CLI.
import * as Path from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { defineKind } from "../define/Define.js"
import * as Programs from "../Programs.js"
import * as Output from "./Output.js"
import * as Profile from "./Profile.js"

const { maybe } = Decode

const decodeLogin = Decode.json(
  Schema.Struct({
    OPENAI_API_KEY: maybe(Schema.String),
    tokens: maybe(Schema.Struct({ refresh_token: maybe(Schema.String) })),
  }),
)

export const codex = defineKind({
  program: "codex",
  version: { args: ["--version"], minimum: "0.177.3" },
  catalog: { args: ["debug", "models", "--bundled"], disarm: Profile.disarm },
  takes: ["base_url"],
  provesToolLess: true,
  maxPromptBytes: 1024 * 1024,
  login: {
    // It ignores OPENAI_API_KEY.
    keys: ["CODEX_API_KEY"],
    command: Programs.byKind.codex.signIn,
    stored: {
      file: ".codex/auth.json",
      moved: ({ CODEX_HOME }) => CODEX_HOME && Path.join(CODEX_HOME, "auth.json"),
      holdsCredential: (text) =>
        Option.map(decodeLogin(text), (login) =>
          Boolean(login.OPENAI_API_KEY?.trim() || login.tokens?.refresh_token?.trim()),
        ),
    },
  },
  inherits: ["CODEX_CA_CERTIFICATE"],
  env: ({ home }) => ({
    CODEX_HOME: Path.join(home, ".codex"),
    CODEX_EXEC_SERVER_URL: "none",
    // Only this log says how long the server asked it to wait.
    RUST_LOG: "error,codex_core::responses_retry=warn",
  }),
  files: Profile.files,
  args: ({ model }) => [
    ...[
      "exec",
      "--json",
      "--skip-git-repo-check",
      "--ephemeral",
      "-s",
      "read-only",
      "--strict-config",
      "--ignore-rules",
    ],
    ...(model === undefined ? [] : [`--model=${model}`]),
    "-",
  ],
  read: Output.read,
})
