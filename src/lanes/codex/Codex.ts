// The codex lane runs OpenAI's Codex CLI.
import * as Path from "node:path"
import { defineKind } from "../define/Define.js"
import type { Kind } from "../Lane.js"
import { retryLogFilter } from "./Errors.js"
import { cli } from "./Facts.js"
import * as Output from "./Output.js"
import * as Profile from "./Profile.js"
import * as SignIn from "./SignIn.js"
import * as StrictSchema from "./StrictSchema.js"
import { withTools } from "./Tasks.js"
import { quota } from "./Usage.js"

const fixedArgs = [
  "exec",
  "--json",
  "--skip-git-repo-check",
  "--ephemeral",
  "-s",
  "read-only",
  "--strict-config",
  "--ignore-rules",
]

export const codex: Kind = defineKind({
  program: cli.program,
  version: { args: ["--version"], minimum: "0.160.0" },
  catalog: {
    args: ["debug", "models", "--bundled"],
    disarm: Profile.removeTools,
    ofAccount: { args: ["debug", "models"], expectedFile: ".codex/models_cache.json" },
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
    RUST_LOG: retryLogFilter,
  }),
  files: Profile.files,
  accepts: { system: () => true, schema: StrictSchema.fits },
  args: ({ model, schema }) => {
    const modelArgs = model === undefined ? [] : [`--model=${model}`]
    // The working folder lies directly in the home.
    const schemaArgs = schema === undefined ? [] : [`--output-schema=../${Profile.schemaFile}`]
    return [...fixedArgs, ...modelArgs, ...schemaArgs, "-"]
  },
  read: Output.read,
  quota,
  withTools,
})
