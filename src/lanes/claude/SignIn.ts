// Which sign-in the user's own Claude Code would use, and how a run gets it. In Claude Code's own order, that is a
// cloud's account, a key, a key from a helper, a token, a profile, the subscription's login, and a Console login.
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
import * as TokenFiles from "../TokenFiles.js"
import * as Variables from "../Variables.js"
import * as Clouds from "./Clouds.js"

const { maybe } = Decode
const { keys, signIn, relocation, cloudSwitches } = Programs.byKind.claude

const credentialFields = ["claudeAiOauth.refreshToken"]

const decodeExpiry = Decode.json(
  Schema.Struct({ claudeAiOauth: Schema.Struct({ expiresAt: Schema.Number }) }),
)

const stored: Login.Stored = {
  file: ".claude/.credentials.json",
  moved: ({ CLAUDE_CONFIG_DIR, CLAUDE_SECURESTORAGE_CONFIG_DIR }) => {
    const folder = CLAUDE_SECURESTORAGE_CONFIG_DIR ?? CLAUDE_CONFIG_DIR
    return folder && Path.join(folder, relocation.file)
  },
  relocation,
  keychain: true,
  credentialFields,
  holdsCredential: TokenFiles.holdsAnyOf(credentialFields),
  expiresAt: (text) =>
    Option.map(decodeExpiry(text), ({ claudeAiOauth }) => claudeAiOauth.expiresAt),
}

const usual: Login.Login = { keys, command: signIn, stored }

const Env = Schema.Record({ key: Schema.String, value: Schema.Unknown })

const Settings = Schema.Struct({
  env: maybe(Env),
  apiKeyHelper: maybe(Schema.String),
  awsCredentialExport: maybe(Schema.String),
})
type Settings = typeof Settings.Type

const State = Schema.Struct({ primaryApiKey: maybe(Schema.String), env: maybe(Env) })

const filesOf = ({ host, settings }: Site) => {
  const named = settings.env.CLAUDE_CONFIG_DIR ?? host.env.CLAUDE_CONFIG_DIR
  const folder = named ? expand(host, named) : undefined
  return {
    settings: Path.join(folder ?? Path.join(host.home, ".claude"), "settings.json"),
    state: Path.join(folder ?? host.home, ".claude.json"),
  }
}

/** `~/.claude.json` can grow past any limit of ours, and Claude Code itself carries on when it is damaged. */
const stateOf = (site: Site, found: Found): typeof State.Type =>
  Either.getOrElse(UserSettings.read(found, filesOf(site).state, JSON.parse, State), () => ({}))

const byCloud = (
  site: Site,
  found: Found,
  cloudSwitch: keyof typeof Clouds.bySwitch,
  variables: Variables.Given,
  settings: Settings,
): Either.Either<Access, Refusal> => {
  const { name, folder, helper, variables: own } = Clouds.bySwitch[cloudSwitch]
  if (helper !== undefined && settings[helper]) {
    const setting = `${helper} in ${filesOf(site).settings}`
    return Either.left(
      UserSettings.unsupported(setting, "a command that a run in an empty home cannot be given"),
    )
  }
  const wanted = Variables.matching(variables, [
    ...own,
    ...Clouds.commonVariables,
    Clouds.modelNames,
  ])
  return Either.right({
    store: "environment",
    source: cloudSwitch,
    links: Record.filter({ [folder]: Path.join(site.host.home, folder) }, (path) =>
      found.present.has(path),
    ),
    env: { ...Login.keysIn(usual, {}), ...Variables.withAbsolutePaths(site, wanted) },
    signIn: {
      advice: `${cloudSwitch} sends it to ${name}. Renew your credentials there, then run this.`,
    },
  })
}

/** Claude Code refreshes a token under a lock in the login's folder, so a run has to use that very folder. */
const sharingFolder = (site: Site, found: Found, login: Access): Access => {
  const path = Login.pathOf(stored, site)
  const folder = Path.dirname(path)
  const keychain = Path.join(site.host.home, keychains)
  const isUsualFolder = folder === Path.join(site.host.home, ".claude")
  const hasUsualName = Path.basename(path) === relocation.file

  // A file that the lane names is never traded for the keychain, where Claude Code would move the login.
  const namesFile = site.settings.token_file !== undefined && login.store === "token_file"
  if (
    site.host.platform === "darwin" &&
    found.present.has(keychain) &&
    hasUsualName &&
    !namesFile
  ) {
    const inKeychain = {
      ...login,
      store: login.source === undefined ? "keychain" : login.store,
    } as const
    const isNamed = stored.moved?.({ ...site.host.env, ...site.settings.env }) || !isUsualFolder
    // The keychain item's name has a hash of the variable. An empty one adds no hash, and means `~/.claude`.
    const links = {
      [keychains]: keychain,
      ...(!isNamed && found.present.has(folder) && { ".claude": folder }),
    }
    return {
      ...inKeychain,
      links,
      env: { ...login.env, CLAUDE_SECURESTORAGE_CONFIG_DIR: isNamed ? folder : "" },
    }
  }
  // Otherwise the run saves over our link, and the guardian hands the token back or keeps it.
  if (!hasUsualName || !found.canReplaceTokenFile) return login
  return { ...login, links: {}, env: { ...login.env, CLAUDE_SECURESTORAGE_CONFIG_DIR: folder } }
}

const byLogin = (site: Site, found: Found): Access => {
  const login = Login.byStoredLogin(usual, site, found)
  const text = found.texts?.get(Login.pathOf(stored, site))
  const isSignedOut =
    login.store === "none" ||
    (text !== undefined && Option.contains(stored.holdsCredential(text), false))
  // On macOS the key of a Console login is in the keychain too.
  const mayUseConsole =
    isSignedOut && !(keychains in login.links) && site.settings.token_file === undefined
  const primaryApiKey = mayUseConsole ? stateOf(site, found).primaryApiKey : undefined
  if (!primaryApiKey) return sharingFolder(site, found, login)

  // The file also holds the user's MCP servers and projects, so the run gets only the key.
  const source = filesOf(site).state
  const advice = `It was given the key of your Console login, from ${source}. Run this in your own terminal.`
  const env = Login.keysIn(usual, { ANTHROPIC_API_KEY: primaryApiKey })
  return { store: "environment", source, links: {}, env, signIn: { ...login.signIn, advice } }
}

/** Variables that choose a sign-in whose files or sockets a run does not get. */
const unsupportedVariables = [
  "ANTHROPIC_PROFILE",
  "ANTHROPIC_FEDERATION_RULE_ID",
  "CLAUDE_CODE_USE_GATEWAY_AUTH",
]

const choose = (site: Site, found: Found, variables: Variables.Given, settings: Settings) => {
  const key = Login.byKey(usual, site, found, variables)
  const cloudSwitch = cloudSwitches.find((name) => Programs.isOn(variables[name]))
  if (cloudSwitch !== undefined) {
    const isForLane =
      site.settings.base_url === undefined || cloudSwitch in Variables.configured(site)
    if (isForLane) return byCloud(site, found, cloudSwitch, variables, settings)
    if (key === undefined)
      return Either.left(UserSettings.unsupported(cloudSwitch, "but this lane has a base_url"))
  }
  const outranksHelper = key !== undefined && key.source !== "CLAUDE_CODE_OAUTH_TOKEN"
  if (settings.apiKeyHelper && !outranksHelper) {
    const setting = `apiKeyHelper in ${filesOf(site).settings}`
    return Either.left(
      UserSettings.unsupported(setting, "a command that a run in an empty home cannot be given"),
    )
  }
  if (key !== undefined) return Either.right(key)
  const unsupported = unsupportedVariables.find((name) => variables[name])
  if (unsupported !== undefined)
    return Either.left(UserSettings.unsupported(unsupported, "which a run cannot be given"))
  return Either.right(byLogin(site, found))
}

/** A gateway's credential must not go to Anthropic for want of the gateway's address, headers or certificate. */
const routing = [
  /^ANTHROPIC_(?:BASE_URL|CUSTOM_HEADERS)$/,
  /^(?:CLAUDE_CODE_CLIENT_\w+|NODE_EXTRA_CA_CERTS)$/,
  /^(?:https?|no)_proxy$/i,
]

/** A lane that switches to a cloud uses the user's account there, unless it names one itself. */
const variablesOfOwnAccount = (site: Site, cloud: Clouds.Cloud | undefined): Variables.Given => {
  const configured = Variables.configured(site)
  if (cloud === undefined || Object.keys(configured).some((name) => cloud.identity.test(name)))
    return configured
  return { ...Variables.matching(Variables.exported(site), cloud.variables), ...configured }
}

const access = (site: Site, found: Found): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const { env, base_url } = site.settings
    const ownSwitch = cloudSwitches.find((name) => Programs.isOn(env[name]))
    if (ownSwitch !== undefined || Login.namesCredential(usual, site)) {
      return yield* choose(
        site,
        found,
        variablesOfOwnAccount(site, ownSwitch && Clouds.bySwitch[ownSwitch]),
        {},
      )
    }
    const given = Login.variablesOf(usual, site)
    const exportedKey = Login.byKey(usual, site, found, given)
    // The user's settings are about another server than the lane's.
    if (base_url !== undefined && exportedKey !== undefined) return exportedKey

    const settingsFile = filesOf(site).settings
    const settings = yield* UserSettings.read(found, settingsFile, JSON.parse, Settings)
    const fromSettings = Record.map({ ...stateOf(site, found).env, ...settings.env }, String)
    const ownGateway = fromSettings.ANTHROPIC_BASE_URL
    if (base_url !== undefined && ownGateway && ownGateway !== base_url) {
      const setting = `ANTHROPIC_BASE_URL in ${settingsFile}`
      return yield* Either.left(
        UserSettings.unsupported(setting, "but this lane has another base_url"),
      )
    }
    // Claude Code lets the `env` of its settings win over the environment.
    const variables = { ...given, ...fromSettings, ...Variables.configured(site) }
    const chosen = yield* choose(site, found, variables, settings)
    if (base_url !== undefined) return chosen
    const wanted = variables.ANTHROPIC_BASE_URL ? [...routing, Clouds.modelNames] : routing
    const route = Variables.withAbsolutePaths(site, Variables.matching(variables, wanted))
    return { ...chosen, env: { ...route, ...chosen.env } }
  })

const credentialPaths = ({ host }: Site): ReadonlyArray<string> =>
  [keychains, ...Object.values(Clouds.bySwitch).map(({ folder }) => folder)].map((path) =>
    Path.join(host.home, path),
  )

export const login: Login.Login = {
  ...usual,
  choice: {
    credentialPaths,
    filesToRead: (site) => [Login.pathOf(stored, site), ...Object.values(filesOf(site))],
    access,
  },
}
