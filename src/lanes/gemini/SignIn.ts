// Finds the sign-in that the user's own Gemini CLI would use, and says how a run gets it. The
// `selectedType` in its settings decides, whatever keys and logins exist. Without that setting, its
// variables decide.
import * as Path from "node:path"
import { parseEnv } from "node:util"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import stripJsonComments from "strip-json-comments"
import * as Decode from "../../core/Decode.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import { keychains } from "../Homes.js"
import type { Access, Found, Refusal, Site } from "../Lane.js"
import * as Variables from "../Variables.js"
import { cli } from "./Facts.js"

const { maybe } = Decode
const { googleCloud } = Login

const credentialFields = ["refresh_token"]

/** On a system without a keyring, Gemini CLI stores a key or an encrypted login in this file. */
const secretsFile = ".gemini/gemini-credentials.json"

export const stored: Login.Stored = {
  file: cli.relocation.file,
  moved: ({ GEMINI_CLI_HOME }) =>
    GEMINI_CLI_HOME && Path.join(GEMINI_CLI_HOME, cli.relocation.file),
  relocation: cli.relocation,
  others: { [secretsFile]: Path.basename(secretsFile) },
  keychain: true,
  credentialFields,
  holdsCredential: Login.holdsAnyOf(credentialFields),
}

const baseLogin: Login.Login = {
  ...cli,
  command: cli.signIn,
  stored,
  storesKey: ({ settings }) => settings?.selectedType !== "oauth-personal",
}

const Auth = Schema.Struct({ selectedType: maybe(Schema.String) })

const Settings = Schema.Struct({ security: maybe(Schema.Struct({ auth: maybe(Auth) })) })

export const parseSettings = (text: string): unknown => JSON.parse(stripJsonComments(text))

const DotEnv = Schema.Record({ key: Schema.String, value: Schema.String })

const userFiles = (site: Site): Record<"settings" | "geminiDotEnv" | "homeDotEnv", string> => {
  const folder = Path.dirname(Login.pathOf(stored, site))
  return {
    settings: Path.join(folder, "settings.json"),
    geminiDotEnv: Path.join(folder, ".env"),
    homeDotEnv: Path.join(folder, "../.env"),
  }
}

/** Everything from which Gemini CLI would choose its sign-in. */
interface Inputs {
  readonly site: Site
  readonly found: Found
  readonly variables: Variables.Env
  /** The file that the key comes from, unless the environment holds the key. */
  readonly keyFile?: string | undefined
}

const cloudVariables = ({ site, variables }: Inputs, extraNames: RegExp): Variables.Env => {
  const wanted = Variables.matching(variables, [googleCloud.variables, extraNames])
  return Variables.withAbsolutePaths(site, wanted)
}

const keyringVariables = /^(?:DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|GEMINI_FORCE_\w+)$/

/** Access to a key or login that Gemini CLI has put in the keyring or in its encrypted file. */
const bySecretStore = ({ site, found, variables }: Inputs): Access => {
  const login = Login.byStoredLogin(baseLogin, site, found)
  const links = Record.filter(login.links, (_, path) => path !== stored.file)
  const session = Variables.matching(variables, [keyringVariables])
  const common = { ...login, links, env: { ...login.env, ...session }, source: undefined }
  if (keychains in links) return { ...common, store: "keychain" }
  if (secretsFile in links) return { ...common, store: "token_file", source: links[secretsFile] }
  return { ...common, store: session.DBUS_SESSION_BUS_ADDRESS ? "keyring" : "none" }
}

const byGoogleLogin = (inputs: Inputs): Access => {
  const { site, found, variables } = inputs
  const isEncrypted = variables.GEMINI_FORCE_ENCRYPTED_FILE_STORAGE === "true"
  const login = isEncrypted ? bySecretStore(inputs) : Login.byStoredLogin(baseLogin, site, found)
  return {
    ...login,
    env: { ...login.env, ...cloudVariables(inputs, /^GOOGLE_GENAI_USE_GCA$/) },
    signIn: { ...login.signIn, advice: "It uses a Google login. Run this in your own terminal." },
  }
}

/** Access to a key that we cannot see, which Gemini CLI has to fetch for itself. */
const byHiddenKey = (inputs: Inputs): Access => {
  const { site, found } = inputs
  const secretStore = bySecretStore(inputs)
  const { geminiDotEnv } = userFiles(site)
  // A secret manager may serve the file as a pipe, which we leave for Gemini CLI to read.
  const isUnread = found.present.has(geminiDotEnv) && !found.texts?.has(geminiDotEnv)
  if (!isUnread) return secretStore
  const links = { ".env": geminiDotEnv }
  return { ...secretStore, store: "token_file", source: geminiDotEnv, links }
}

const byApiKey = (inputs: Inputs): Access => {
  const { site, found, variables, keyFile } = inputs
  const key = Login.byKey(baseLogin, site, found, variables)
  if (key === undefined) return byHiddenKey(inputs)

  // Without the gateway's address, a gateway's key would be sent to Google.
  const env = { ...key.env, ...Variables.matching(variables, [/^GOOGLE_GEMINI_BASE_URL$/]) }
  if (keyFile === undefined) return { ...key, env }
  const advice = `It was given the key in ${keyFile}. Replace that key, then run this.`
  return { ...key, env, store: "token_file", source: keyFile, signIn: { advice } }
}

const byGoogleCloud = (inputs: Inputs, source: string): Access => {
  const { site, found, variables } = inputs
  const cloudEnv = cloudVariables(inputs, /^GOOGLE_(?:API_KEY|VERTEX_BASE_URL)$/)
  const advice = variables.GOOGLE_API_KEY
    ? "It was given the key in GOOGLE_API_KEY. Replace that key, then run this."
    : `It uses Google Cloud. Set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, renew your credentials (${googleCloud.signIn}), then run this.`
  return {
    store: "environment",
    source,
    links: Login.linkIfPresent(site, found, googleCloud.folder),
    env: { ...Login.withoutKeys(baseLogin), ...cloudEnv },
    signIn: { advice },
  }
}

/** One of Gemini CLI's types of sign-in, and the setting or variable that chose it. */
interface Selection {
  readonly type: string
  readonly chosenBy: string
}

const selectByVariables = ({ site, found, variables }: Inputs): Selection => {
  const isOn = (name: string) => variables[name] === "true"
  if (isOn("GOOGLE_GENAI_USE_GCA")) {
    return { type: "oauth-personal", chosenBy: "GOOGLE_GENAI_USE_GCA" }
  }
  if (isOn("GOOGLE_GENAI_USE_VERTEXAI")) {
    return { type: "vertex-ai", chosenBy: "GOOGLE_GENAI_USE_VERTEXAI" }
  }
  if (variables.GEMINI_API_KEY?.trim()) {
    return { type: "gemini-api-key", chosenBy: "GEMINI_API_KEY" }
  }
  const computeSwitch = ["CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC"].find(isOn)
  if (computeSwitch !== undefined) {
    return { type: "compute-default-credentials", chosenBy: computeSwitch }
  }
  // The user's own CLI would ask which to use, so the only login that exists cannot be wrong.
  const hasLogin = found.present.has(Login.pathOf(stored, site))
  return { type: hasLogin ? "oauth-personal" : "gemini-api-key", chosenBy: "its login" }
}

const bySelection = (
  inputs: Inputs,
  { type, chosenBy }: Selection,
): Either.Either<Access, Refusal> => {
  const withType = (access: Access) => Either.right({ ...access, settings: { selectedType: type } })
  switch (type) {
    case "oauth-personal":
      return withType(byGoogleLogin(inputs))
    case "gemini-api-key":
      return withType(byApiKey(inputs))
    case "vertex-ai":
    case "compute-default-credentials":
      return withType(byGoogleCloud(inputs, chosenBy))
    default:
      return UserSettings.refuse(chosenBy, "whose value this version does not know")
  }
}

/** Gemini CLI loads only the first of its two `.env` files, and the environment overrides it. */
const withDotEnv = (site: Site, found: Found, exported: Variables.Env): Inputs => {
  const { geminiDotEnv, homeDotEnv } = userFiles(site)
  const path = found.present.has(geminiDotEnv) ? geminiDotEnv : homeDotEnv
  // Gemini CLI ignores a `.env` that it cannot read, such as the folder of a Python environment.
  const fromFile = Either.getOrElse(UserSettings.read(found, path, parseEnv, DotEnv), () => ({}))
  const keyFile = "GEMINI_API_KEY" in exported ? undefined : path
  return {
    site,
    found,
    variables: { ...Login.withoutStrayKeys(baseLogin, site, fromFile), ...exported },
    keyFile,
  }
}

/** Chooses for a lane that names no account, and so follows the user's own settings. */
const followUser = (
  site: Site,
  found: Found,
  exported: Variables.Env,
): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const settingsFile = userFiles(site).settings
    const settings = yield* UserSettings.read(found, settingsFile, parseSettings, Settings)
    const inputs = withDotEnv(site, found, exported)
    const selectedType = settings.security?.auth?.selectedType
    const selection = selectedType
      ? { type: selectedType, chosenBy: `selectedType in ${settingsFile}` }
      : selectByVariables(inputs)
    return yield* bySelection(inputs, selection)
  })

const access = (site: Site, found: Found): Either.Either<Access, Refusal> => {
  const exported = Login.accountVariables(baseLogin, site)
  // A lane with its own server gets the exported key, and never the user's Google login.
  const hasGatewayKey =
    site.settings.base_url !== undefined && Boolean(exported.GEMINI_API_KEY?.trim())
  const hasOwnCloud = site.settings.env.GOOGLE_GENAI_USE_VERTEXAI === "true"
  const namesAccount = Login.namesCredential(baseLogin, site) || hasOwnCloud || hasGatewayKey
  if (!namesAccount) return followUser(site, found, exported)

  const usable = hasOwnCloud ? googleCloud.variables : /^GEMINI_API_KEY$/
  const variables = { ...Variables.matching(exported, [usable]), ...Variables.configured(site) }
  const inputs: Inputs = { site, found, variables }
  return bySelection(inputs, selectByVariables(inputs))
}

/** A key, a Google login and Vertex AI each talk to a different service. */
export const serverVariables = ({ settings: { base_url } }: Site): Variables.Env => {
  if (base_url === undefined) return {}
  const names = ["GOOGLE_GEMINI_BASE_URL", "CODE_ASSIST_ENDPOINT", "GOOGLE_VERTEX_BASE_URL"]
  return Record.fromIterableWith(names, (name) => [name, base_url])
}

export const login: Login.Login = {
  ...baseLogin,
  choice: {
    credentialPaths: ({ host }) => [Path.join(host.home, googleCloud.folder)],
    filesToRead: (site) => Object.values(userFiles(site)),
    access,
  },
}
