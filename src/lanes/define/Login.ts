// How a program in a temporary home reaches its vendor's key, or the login that works in the user's
// terminal. A kind describes its `Login`, and this file derives the kind's `access` from that.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Credential from "../../core/Credential.js"
import { expand } from "../../core/Places.js"
import { keychains } from "../Homes.js"
import type { Access, Found, IsMetered, Kind, Refusal, Site, TokenFile } from "../Lane.js"
import type { Program, Relocation } from "../Programs.js"
import * as SignInCommand from "../SignInCommand.js"
import * as Variables from "../Variables.js"

export interface Login extends Pick<Program, "subscriptionKeys" | "cloudSwitches"> {
  /** The variables that can hold a key, in the program's order of preference. */
  readonly keys: ReadonlyArray<string>
  /** What a person runs in their own terminal to sign in. */
  readonly command: string
  readonly stored?: Stored
  /** Without this, a run uses a key if there is one, and otherwise the stored login. */
  readonly choice?: Choice
  /** Whether a sign-in that is in a file or a keyring is paid for by use. */
  readonly storesKey?: IsMetered
}

/** The login that the program stores when a person signs in. */
export interface Stored extends Pick<TokenFile, "holdsCredential" | "expiresAt"> {
  /** The path of the login's file under a home folder. */
  readonly file: string
  /** The JSON fields of that file that hold the credential. */
  readonly credentialFields?: Credential.Fields
  /** The path of the user's file, if one of these variables has moved it. */
  readonly moved?: (env: Site["host"]["env"]) => string | undefined
  /** How to make the sign-in command save it elsewhere. The default is to set another HOME. */
  readonly relocation?: Relocation
  /**
   * Other files that may hold a credential. Each key is a path in the temporary home, and its value
   * is the name of a file in the same folder as the user's `file`.
   */
  readonly others?: Readonly<Record<string, string>>
  /** On macOS the login is in the keychain. */
  readonly keychain?: boolean
}

/** How to choose the sign-in of a program whose own settings can select one. */
export interface Choice extends Pick<Kind, "credentialPaths"> {
  readonly filesToRead: (site: Site) => ReadonlyArray<string>
  readonly access: (site: Site, found: Found) => Either.Either<Access, Refusal>
}

/** What Google's client library, which several CLIs use, needs to find the user's credentials. */
export const googleCloud = {
  signIn: "gcloud auth application-default login",
  /** The folder, under a home, in which that command saves the login. */
  folder: ".config/gcloud",
  variables:
    /^(?:GOOGLE_APPLICATION_CREDENTIALS|GOOGLE_CLOUD_\w+|GCLOUD_PROJECT|GCE_METADATA_\w+|METADATA_SERVER_DETECTION)$/,
} as const

/** The check for a JSON token file, which holds a credential if one of these fields is set. */
export const holdsAnyOf =
  (fields: Credential.Fields): TokenFile["holdsCredential"] =>
  (text) => {
    const credentials = Credential.inJson(text, fields)
    return Option.map(Option.fromNullable(credentials), ({ length }) => length > 0)
  }

/** The path of the login's file for this lane. */
export const pathOf = ({ file, moved }: Stored, site: Site): string => {
  const { host, settings } = site
  if (settings.token_file !== undefined) return settings.token_file
  const movedPath = moved?.(Variables.withLaneEnv(site))
  return expand(host, movedPath || Path.join(host.home, file))
}

/** The link to a folder of the user's home, if that folder exists. */
export const linkIfPresent = (site: Site, found: Found, folder: string): Access["links"] => {
  const target = Path.join(site.host.home, folder)
  return found.present.has(target) ? { [folder]: target } : {}
}

/** Every link that the stored login could need, whether or not its target exists. */
const possibleLinks = (stored: Stored | undefined, site: Site): Access["links"] => {
  if (stored === undefined) return {}
  const path = pathOf(stored, site)
  if (site.settings.token_file !== undefined) return { [stored.file]: path }

  const others = Record.map(stored.others ?? {}, (name) => Path.join(Path.dirname(path), name))
  const links = { [stored.file]: path, ...others }
  const usesKeychain = stored.keychain && site.host.platform === "darwin"
  return usesKeychain ? { ...links, [keychains]: Path.join(site.host.home, keychains) } : links
}

export const relocationOf = ({ relocation, file }: Stored): Relocation =>
  relocation ?? { variable: "HOME", file }

/** The targets of the links, and the folder that the sign-in command may have to create. */
const storedPaths = (stored: Stored | undefined, site: Site): ReadonlyArray<string> => {
  if (stored === undefined) return []
  const targets = Object.values(possibleLinks(stored, site))
  const folder = SignInCommand.folderFor(relocationOf(stored), pathOf(stored, site))
  return folder === undefined ? targets : [...targets, folder]
}

/**
 * Whether the lane's settings name its credential. If they do, the settings of the user's own CLI
 * are about another account.
 */
export const namesCredential = ({ keys }: Login, { settings }: Site): boolean =>
  settings.token_file !== undefined ||
  keys.some((name) => name in settings.env || settings.pass_env.includes(name))

/** Takes the user's API keys and cloud switches away from a lane that is held to a subscription. */
export const withoutStrayKeys = (
  { keys, subscriptionKeys = [], cloudSwitches = [] }: Login,
  { settings }: Site,
  variables: Variables.Env,
): Variables.Env => {
  if (settings.billing !== "subscription") return variables
  const isStray = (name: string) =>
    cloudSwitches.includes(name) || (keys.includes(name) && !subscriptionKeys.includes(name))
  return Record.filter(variables, (_, name) => !isStray(name))
}

/**
 * The variables that may choose the lane's account. A key that the user happens to have exported
 * must not override an account that the lane names.
 */
export const accountVariables = (login: Login, site: Site): Variables.Env => {
  const configured = Variables.configured(site)
  const namesFolder = Boolean(login.stored?.moved?.(site.settings.env))
  if (namesFolder || namesCredential(login, site)) return configured
  return { ...withoutStrayKeys(login, site, Variables.exported(site)), ...configured }
}

/** Sets the keys that are in `variables`, and removes all the others. */
export const onlyKeysIn = ({ keys }: Login, variables: Variables.Env): Access["env"] =>
  Record.fromIterableWith(keys, (name) => [name, variables[name]?.trim() || undefined])

export const withoutKeys = (login: Login): Access["env"] => onlyKeysIn(login, {})

const signInCommand = ({ command, stored }: Login, site: Site, found: Found): string => {
  if (stored === undefined) return command
  const path = pathOf(stored, site)
  if (path === Path.join(site.host.home, stored.file)) return command
  const exists = (folder: string) => found.present.has(folder)
  return SignInCommand.savingAt(path, command, relocationOf(stored), exists)
}

/** Access by the preferred key in `variables`, if they hold a key. */
export const byKey = (
  login: Login,
  site: Site,
  found: Found,
  variables: Variables.Env,
): Access | undefined => {
  const env = onlyKeysIn(login, variables)
  const key = login.keys.find((name) => env[name] !== undefined)
  if (key === undefined) return undefined

  const replaceKey = `It was given the key in ${key}. Replace that key`
  // A sign-in would replace the user's usual login, and would not help a lane with its own key.
  const signIn = namesCredential(login, site)
    ? { advice: `${replaceKey}, then run this.` }
    : {
        advice: `${replaceKey}, or unset it and run this in your own terminal.`,
        command: signInCommand(login, site, found),
      }
  return { store: "environment", source: key, links: {}, env, signIn }
}

const storedLoginAdvice = ({ keys, stored }: Login, site: Site, isPresent: boolean): string => {
  // A newcomer has an API key, and not the token of a gateway that may outrank it.
  const key = keys.find((name) => name.endsWith("_API_KEY")) ?? keys[0]
  const { token_file, billing } = site.settings
  const canUseKey = key !== undefined && token_file === undefined && billing === undefined
  const orSetKey = canUseKey ? `, or set ${key}` : ""
  const advice = `Run this in your own terminal${orSetKey}.`
  if (stored === undefined || isPresent) return advice
  return `There is no login at ${pathOf(stored, site)}. ${advice}`
}

/** Access by the stored login, with every key removed. */
export const byStoredLogin = (login: Login, site: Site, found: Found): Access => {
  const { stored } = login
  const links = Record.filter(possibleLinks(stored, site), (target) => found.present.has(target))
  const [firstLink, source] = Object.entries(links)[0] ?? []
  const common = {
    links,
    credentialFields: stored && { [stored.file]: stored.credentialFields },
    env: withoutKeys(login),
    signIn: {
      advice: storedLoginAdvice(login, site, firstLink !== undefined),
      command: signInCommand(login, site, found),
    },
  }
  if (firstLink === keychains) return { ...common, store: "keychain" }
  return { ...common, store: firstLink === undefined ? "none" : "token_file", source }
}

const noAccess: Access = {
  store: "none",
  links: {},
  env: {},
  signIn: {
    advice:
      "It runs in an empty home: give it what it needs with the lane's pass_env or env. Then run this.",
  },
}

const refused = (refusal: Refusal): Access => ({ ...noAccess, refusal })

const chooseSignIn = (login: Login, site: Site, found: Found): Access => {
  if (login.choice !== undefined) return Either.getOrElse(login.choice.access(site, found), refused)
  const key = byKey(login, site, found, accountVariables(login, site))
  return key ?? byStoredLogin(login, site, found)
}

const chooseAccess = (login: Login, site: Site, found: Found): Access => {
  const access = chooseSignIn(login, site, found)
  const { pass_env, token_file } = site.settings
  if (access.store === "environment" || token_file !== undefined) return access

  // The lane expects a key and has none, as happens under cron. The user's own login must not go to
  // the lane's gateway in its place.
  const missingKey = login.keys.find((name) => pass_env.includes(name))
  if (missingKey === undefined) return access
  return refused({
    reason: "auth_required",
    guidance: `Its pass_env names ${missingKey}, which is not set here. Set that variable, and retry.`,
  })
}

const toTokenFile = (stored: Stored): TokenFile => ({
  path: (site) => pathOf(stored, site),
  holdsCredential: stored.holdsCredential,
  expiresAt: stored.expiresAt,
})

const isMetered = (login: Login, access: Access, text: string | undefined): boolean | undefined => {
  if (access.store === "none") return undefined
  if (access.store !== "environment") return login.storesKey?.(access, text)
  return !login.subscriptionKeys?.includes(access.source ?? "")
}

/** The members of a kind that concern its sign-in. */
export const toKindMembers = (
  login: Login | undefined,
): Pick<Kind, "tokenFile" | "credentialPaths" | "filesToRead" | "access" | "isMetered"> => ({
  tokenFile: login?.stored && toTokenFile(login.stored),
  credentialPaths: (site) => {
    const ofChoice = login?.choice?.credentialPaths(site) ?? []
    return [...storedPaths(login?.stored, site), ...ofChoice]
  },
  filesToRead: login?.choice?.filesToRead,
  access: (site, found) => (login === undefined ? noAccess : chooseAccess(login, site, found)),
  isMetered: (access, text) => login && isMetered(login, access, text),
})
