// The codex lane: OpenAI's Codex CLI.
import * as Path from "node:path"
import { defineKind } from "../define/Define.js"
import * as Output from "./Output.js"
import * as Profile from "./Profile.js"
import * as SignIn from "./SignIn.js"

export const codex = defineKind({
  program: "codex",
  version: { args: ["--version"], minimum: "0.160.0" },
  catalog: {
    args: ["debug", "models", "--bundled"],
    disarm: Profile.disarm,
    ofAccount: { args: ["debug", "models"], proof: ".codex/models_cache.json" },
  },
  features: { args: ["features", "list"] },
  takes: ["base_url"],
  provesToolLess: true,
  maxPromptBytes: 1024 * 1024,
  login: SignIn.login,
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
