// Finds the sign-in that the user's own Claude Code would use, and says how a run gets it. Claude
// Code prefers them in this order: a cloud account, a key, a key from a helper command, a token, a
// profile, the subscription's login, and a Console login.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { expand } from "../../core/Places.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import { keychains } from "../Homes.js"
import type { Access, Found, Refusal, Site } from "../Lane.js"
import * as Programs from "../Programs.js"
import * as Variables from "../Variables.js"
import * as Clouds from "./Clouds.js"
import { cli } from "./Facts.js"

const { maybe } = Decode

const credentialFields = ["claudeAiOauth.refreshToken"]

const decodeExpiry = Decode.json(
  Schema.Struct({ claudeAiOauth: Schema.Struct({ expiresAt: Schema.Number }) }),
)

const stored: Login.Stored = {
  file: ".claude/.credentials.json",
  moved: ({ CLAUDE_CONFIG_DIR, CLAUDE_SECURESTORAGE_CONFIG_DIR }) => {
    const folder = CLAUDE_SECURESTORAGE_CONFIG_DIR ?? CLAUDE_CONFIG_DIR
    return folder && Path.join(folder, cli.relocation.file)
  },
  relocation: cli.relocation,
  keychain: true,
  credentialFields,
  holdsCredential: Login.holdsAnyOf(credentialFields),
  expiresAt: (text) =>
    Option.map(decodeExpiry(text), ({ claudeAiOauth }) => claudeAiOauth.expiresAt),
}

const baseLogin: Login.Login = {
  ...cli,
  command: cli.signIn,
  stored,
  // The keychain may hold the key of a Console login.
  storesKey: ({ store }) => (store === "keychain" ? undefined : false),
}

const Env = Schema.Record({ key: Schema.String, value: Schema.Unknown })

/** The parts of `settings.json` that can choose a sign-in. */
const Settings = Schema.Struct({
  env: maybe(Env),
  apiKeyHelper: maybe(Schema.String),
  awsCredentialExport: maybe(Schema.String),
})
type Settings = typeof Settings.Type

/** The parts of `.claude.json` that can choose a sign-in. */
const State = Schema.Struct({ primaryApiKey: maybe(Schema.String), env: maybe(Env) })

export const userFiles = ({ host, settings }: Site): Record<"settings" | "state", string> => {
  const configDir = settings.env.CLAUDE_CONFIG_DIR ?? host.env.CLAUDE_CONFIG_DIR
  const folder = configDir ? expand(host, configDir) : undefined
  return {
    settings: Path.join(folder ?? Path.join(host.home, ".claude"), "settings.json"),
    state: Path.join(folder ?? host.home, ".claude.json"),
  }
}

/**
 * An unreadable `.claude.json` counts as empty. It can grow past any limit of ours, and Claude Code
 * itself carries on when it is damaged.
 */
const readState = (site: Site, found: Found): typeof State.Type => {
  const state = UserSettings.read(found, userFiles(site).state, JSON.parse, State)
  return Either.getOrElse(state, () => ({}))
}

/** Everything from which Claude Code would choose its sign-in. */
interface Inputs {
  readonly site: Site
  readonly found: Found
  readonly variables: Variables.Env
  readonly settings: Settings
}

const findCloudSwitch = (variables: Variables.Env): Clouds.Switch | undefined =>
  cli.cloudSwitches.find((name) => Programs.isOn(variables[name]))

const refuseHelper = (site: Site, helper: keyof Settings): Either.Either<never, Refusal> =>
  UserSettings.refuse(
    `${helper} in ${userFiles(site).settings}`,
    "a command that a run in an empty home cannot be given",
  )

const byCloud = (
  { site, found, variables, settings }: Inputs,
  cloudSwitch: Clouds.Switch,
): Either.Either<Access, Refusal> => {
  const cloud = Clouds.bySwitch[cloudSwitch]
  if (cloud.helper !== undefined && settings[cloud.helper]) return refuseHelper(site, cloud.helper)

  const patterns = [...cloud.variables, ...Clouds.commonVariables, Clouds.modelNames]
  const cloudEnv = Variables.withAbsolutePaths(site, Variables.matching(variables, patterns))
  return Either.right({
    store: "environment",
    source: cloudSwitch,
    links: Login.linkIfPresent(site, found, cloud.folder),
    env: { ...Login.withoutKeys(baseLogin), ...cloudEnv },
    signIn: {
      advice: `${cloudSwitch} sends it to ${cloud.name}. Renew your credentials there, then run this.`,
    },
  })
}

/**
 * The name of the keychain's item includes a hash of CLAUDE_SECURESTORAGE_CONFIG_DIR. An empty
 * value adds no hash, and means `~/.claude`.
 */
const shareKeychain = (site: Site, found: Found, login: Access, folder: string): Access => {
  const { host } = site
  const isMovedByVariable = Boolean(stored.moved?.(Variables.withLaneEnv(site)))
  const isDefaultFolder = !isMovedByVariable && folder === Path.join(host.home, ".claude")
  const folderLink = isDefaultFolder ? Login.linkIfPresent(site, found, ".claude") : {}
  return {
    ...login,
    store: login.source === undefined ? "keychain" : login.store,
    links: { [keychains]: Path.join(host.home, keychains), ...folderLink },
    env: { ...login.env, CLAUDE_SECURESTORAGE_CONFIG_DIR: isDefaultFolder ? "" : folder },
  }
}

/**
 * Claude Code refreshes a token under a lock in the login's folder, so a run uses that very folder
 * where it can. Otherwise the run saves over our link, and the guardian hands the token back or
 * keeps it.
 */
const shareLoginFolder = (site: Site, found: Found, login: Access): Access => {
  const path = Login.pathOf(stored, site)
  if (Path.basename(path) !== cli.relocation.file) return login
  const folder = Path.dirname(path)

  const hasKeychain =
    site.host.platform === "darwin" && found.present.has(Path.join(site.host.home, keychains))
  // Claude Code would move the login into the keychain, so a lane's own file never gets one.
  const usesOwnFile = site.settings.token_file !== undefined && login.store === "token_file"
  if (hasKeychain && !usesOwnFile) return shareKeychain(site, found, login, folder)

  if (!found.canReplaceTokenFile) return login
  return { ...login, links: {}, env: { ...login.env, CLAUDE_SECURESTORAGE_CONFIG_DIR: folder } }
}

/** The key of a Console login, which counts only if there is no subscription's login. */
const findConsoleKey = (site: Site, found: Found, login: Access): string | undefined => {
  // On macOS the key of a Console login is in the keychain too.
  if (keychains in login.links || site.settings.token_file !== undefined) return undefined
  const text = found.texts?.get(Login.pathOf(stored, site))
  const isEmptyLogin = text !== undefined && Option.contains(stored.holdsCredential(text), false)
  const isSignedOut = login.store === "none" || isEmptyLogin
  return isSignedOut ? readState(site, found).primaryApiKey : undefined
}

const byLogin = ({ site, found }: Inputs): Access => {
  const login = Login.byStoredLogin(baseLogin, site, found)
  const consoleKey = findConsoleKey(site, found, login)
  if (!consoleKey) return shareLoginFolder(site, found, login)

  // The file also holds the user's MCP servers and projects, so the run gets only the key.
  const source = userFiles(site).state
  const advice = `It was given the key of your Console login, from ${source}. Run this in your own terminal.`
  const env = Login.onlyKeysIn(baseLogin, { ANTHROPIC_API_KEY: consoleKey })
  return { store: "environment", source, links: {}, env, signIn: { ...login.signIn, advice } }
}

/** These variables choose a sign-in whose files or sockets a run does not get. */
export const unsupportedVariables: ReadonlyArray<string> = [
  "ANTHROPIC_PROFILE",
  "ANTHROPIC_FEDERATION_RULE_ID",
  "CLAUDE_CODE_USE_GATEWAY_AUTH",
]

/** Follows Claude Code's own order of preference. */
const choose = (inputs: Inputs): Either.Either<Access, Refusal> => {
  const { site, found, variables, settings } = inputs
  const key = Login.byKey(baseLogin, site, found, variables)

  const cloudSwitch = findCloudSwitch(variables)
  if (cloudSwitch !== undefined) {
    const appliesToLane =
      site.settings.base_url === undefined || cloudSwitch in Variables.configured(site)
    if (appliesToLane) return byCloud(inputs, cloudSwitch)
    if (key === undefined) return UserSettings.refuse(cloudSwitch, "but this lane has a base_url")
  }

  const keyOutranksHelper = key !== undefined && key.source !== "CLAUDE_CODE_OAUTH_TOKEN"
  if (settings.apiKeyHelper && !keyOutranksHelper) return refuseHelper(site, "apiKeyHelper")
  if (key !== undefined) return Either.right(key)

  const unsupported = unsupportedVariables.find((name) => variables[name])
  if (unsupported) return UserSettings.refuse(unsupported, "which a run cannot be given")
  return Either.right(byLogin(inputs))
}

/** A lane that switches to a cloud uses the user's account there, unless it names one itself. */
const laneAccountVariables = (site: Site, laneSwitch: Clouds.Switch | undefined): Variables.Env => {
  const configured = Variables.configured(site)
  if (laneSwitch === undefined) return configured
  const cloud = Clouds.bySwitch[laneSwitch]
  const namesAccount = Object.keys(configured).some((name) => cloud.identity.test(name))
  if (namesAccount) return configured
  return { ...Variables.matching(Variables.exported(site), cloud.variables), ...configured }
}

const routingVariables = [
  /^ANTHROPIC_(?:BASE_URL|CUSTOM_HEADERS)$/,
  /^(?:CLAUDE_CODE_CLIENT_\w+|NODE_EXTRA_CA_CERTS)$/,
  /^(?:https?|no)_proxy$/i,
]

/** Without the gateway's address, headers and certificate, its credential would go to Anthropic. */
const withRouting = (access: Access, site: Site, variables: Variables.Env): Access => {
  const hasGateway = Boolean(variables.ANTHROPIC_BASE_URL)
  const patterns = hasGateway ? [...routingVariables, Clouds.modelNames] : routingVariables
  const routing = Variables.withAbsolutePaths(site, Variables.matching(variables, patterns))
  return { ...access, env: { ...routing, ...access.env } }
}

/** Chooses for a lane that names no account, and so follows the user's own settings. */
const followUser = (site: Site, found: Found): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const { base_url } = site.settings
    const exported = Login.accountVariables(baseLogin, site)
    const exportedKey = Login.byKey(baseLogin, site, found, exported)
    // The user's settings are about another server than the lane's.
    if (base_url !== undefined && exportedKey !== undefined) return exportedKey

    const settingsFile = userFiles(site).settings
    const settings = yield* UserSettings.read(found, settingsFile, JSON.parse, Settings)
    const state = readState(site, found)
    const written = Record.map({ ...state.env, ...settings.env }, String)
    const fromSettings = Login.withoutStrayKeys(baseLogin, site, written)
    const userGateway = fromSettings.ANTHROPIC_BASE_URL
    if (base_url !== undefined && userGateway && userGateway !== base_url) {
      const setting = `ANTHROPIC_BASE_URL in ${settingsFile}`
      return yield* UserSettings.refuse(setting, "but this lane has another base_url")
    }

    // Claude Code lets the `env` of its settings override the environment.
    const variables = { ...exported, ...fromSettings, ...Variables.configured(site) }
    const chosen = yield* choose({ site, found, variables, settings })
    return base_url === undefined ? withRouting(chosen, site, variables) : chosen
  })

const access = (site: Site, found: Found): Either.Either<Access, Refusal> => {
  const laneSwitch = findCloudSwitch(site.settings.env)
  const namesAccount = laneSwitch !== undefined || Login.namesCredential(baseLogin, site)
  if (!namesAccount) return followUser(site, found)
  return choose({ site, found, variables: laneAccountVariables(site, laneSwitch), settings: {} })
}

const credentialPaths = ({ host }: Site): ReadonlyArray<string> => {
  const cloudFolders = Object.values(Clouds.bySwitch).map((cloud) => cloud.folder)
  return [keychains, ...cloudFolders].map((folder) => Path.join(host.home, folder))
}

const filesToRead = (site: Site): ReadonlyArray<string> => {
  const { settings, state } = userFiles(site)
  return [Login.pathOf(stored, site), settings, state]
}

export const login: Login.Login = { ...baseLogin, choice: { credentialPaths, filesToRead, access } }
