// The opencode lane runs OpenCode, on one of its providers.
import * as Path from "node:path"
import { defineKind, type HomeContext } from "../define/Define.js"
import type { Access, Kind } from "../Lane.js"
import { cli } from "./Facts.js"
import * as Output from "./Output.js"
import * as Plugin from "./Plugin.js"
import * as SignIn from "./SignIn.js"
import { runArgs, withTools } from "./Tasks.js"

const agent = "lanekeeper"
const systemFile = "system.md"
const configFolder = ".config/opencode"
const denyAll = { "*": "deny" }

const pluginSetup = (setting: HomeContext): Plugin.Setup => {
  // In a file, the text is safe from the `{env:…}` and `{file:…}` that settings may hold.
  const prompt = setting.system === undefined ? undefined : `{file:./${systemFile}}`
  const settings = {
    ...SignIn.providerSettings(setting, setting.access),
    agent: { [agent]: { mode: "primary", permission: denyAll, prompt } },
    snapshot: false,
  }
  return Plugin.setUp(setting.home, {}, { tools: [] }, settings)
}

/** With these files, OpenCode finds nothing to download into its folder of settings. */
const dependencies = { dependencies: { "@opencode-ai/plugin": "*" } }
const nothingToInstall = {
  [`${configFolder}/package.json`]: JSON.stringify(dependencies),
  [`${configFolder}/package-lock.json`]: JSON.stringify({ packages: { "": dependencies } }),
  [`${configFolder}/node_modules/.keep`]: "",
}

const files = (setting: HomeContext): Record<string, string> => ({
  ...nothingToInstall,
  ...pluginSetup(setting).files,
  ...(setting.system !== undefined && { [systemFile]: setting.system }),
})

const switchedOff = [
  ...["PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "SHARE"],
  ...["MODELS_FETCH", "AUTOUPDATE", "AUTOCOMPACT", "LSP_DOWNLOAD"],
]

/** A lane's `env` may have these in order to name its login, and they would lead out of the home. */
const removed = [
  ...["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"],
  ...["OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_PURE"],
]

const env = (setting: HomeContext): Access["env"] => ({
  ...Object.fromEntries(removed.map((name) => [name, undefined])),
  ...Object.fromEntries(switchedOff.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
  ...pluginSetup(setting).env,
  OPENCODE_PERMISSION: JSON.stringify(denyAll),
  OPENCODE_DB: ":memory:",
  OPENCODE_MODELS_PATH: SignIn.chosenIn(setting.access).catalog,
  // OpenCode takes this for its working folder. From any folder but that of its own settings, it
  // loads the plugins of all the folders above, such as /tmp, even with PROJECT_CONFIG disabled.
  PWD: Path.join(setting.home, configFolder),
})

export const opencode: Kind = defineKind({
  program: cli.program,
  // OpenCode 2 has the same program name, but other settings, plugins and stored logins.
  version: { args: ["--version"], minimum: "1.18.10", below: "2.0.0" },
  takes: ["base_url"],
  provesToolLess: true,
  login: SignIn.login,
  env,
  files,
  accepts: { system: () => true },
  args: ({ model, effort }) => [
    ...runArgs(model),
    `--agent=${agent}`,
    ...(effort === undefined ? [] : [`--variant=${effort}`]),
  ],
  read: Output.read,
  reportsAnswering: true,
  withTools,
})
