// How a program in a temporary home reaches its vendor's key, or the login that works in the user's terminal.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import type * as Credential from "../../core/Credential.js"
import { expand } from "../../core/Places.js"
import { keychains } from "../Homes.js"
import type { Access, Found, Kind, Refusal, Site, TokenFile } from "../Lane.js"
import type { Relocation } from "../Programs.js"
import * as SignInCommand from "../SignInCommand.js"
import * as Variables from "../Variables.js"

export interface Login {
  /** The variables that can hold a key, the one that the program prefers first. */
  readonly keys: ReadonlyArray<string>
  /** What a person runs in their own terminal to sign in. */
  readonly command: string
  readonly stored?: Stored
  /** For a program whose own settings can choose another sign-in than a key, and else the stored login. */
  readonly choice?: Choice
}

export interface Stored extends Pick<TokenFile, "holdsCredential" | "expiresAt"> {
  /** The login's file, from a home folder. */
  readonly file: string
  /** Where that file keeps its credential. */
  readonly credentialFields?: Credential.Fields
  /** The user's own, where a variable has moved it. */
  readonly moved?: (env: Site["host"]["env"]) => string | undefined
  /** How the sign-in command is told another place. The default is another HOME. */
  readonly relocation?: Relocation
  /** Other files that may hold a credential: the path in our home, and the name beside the user's `file`. */
  readonly others?: Readonly<Record<string, string>>
  /** On macOS the login is in the keychain. */
  readonly keychain?: boolean
}

export interface Choice extends Pick<Kind, "credentialPaths"> {
  readonly filesToRead: (site: Site) => ReadonlyArray<string>
  readonly access: (site: Site, found: Found) => Either.Either<Access, Refusal>
}

/** Where the login's file is for this lane. */
export const pathOf = ({ file, moved }: Stored, { host, settings }: Site): string =>
  settings.token_file ??
  expand(host, moved?.({ ...host.env, ...settings.env }) || Path.join(host.home, file))

/** Each path in our home, with the user's that it would link to. */
const candidates = (stored: Stored | undefined, site: Site): Variables.Given => {
  if (stored === undefined) return {}
  const main = pathOf(stored, site)
  if (site.settings.token_file !== undefined) return { [stored.file]: main }
  return {
    [stored.file]: main,
    ...Record.map(stored.others ?? {}, (name) => Path.join(Path.dirname(main), name)),
    ...(stored.keychain &&
      site.host.platform === "darwin" && { [keychains]: Path.join(site.host.home, keychains) }),
  }
}

const relocationOf = ({ relocation, file }: Stored): Relocation =>
  relocation ?? { variable: "HOME", file }

const credentialPathsOf = (stored: Stored | undefined, site: Site): ReadonlyArray<string> => {
  const folder = stored && SignInCommand.folderOf(relocationOf(stored), pathOf(stored, site))
  return [...Object.values(candidates(stored, site)), ...(folder === undefined ? [] : [folder])]
}

/** The lane's settings name its credential, so the settings of the user's own CLI are about another account. */
export const namesCredential = ({ keys }: Login, site: Site): boolean =>
  site.settings.token_file !== undefined ||
  keys.some((name) => name in site.settings.env || site.settings.pass_env.includes(name))

/** The variables that may choose the lane's account. A key that is lying about must not outrank the lane's own. */
export const variablesOf = (login: Login, site: Site): Variables.Given => {
  const namesFolder = Boolean(login.stored?.moved?.(site.settings.env))
  const configured = Variables.configured(site)
  return namesFolder || namesCredential(login, site)
    ? configured
    : { ...Variables.exported(site), ...configured }
}

/** Takes every key away but those in `variables`. */
export const keysIn = ({ keys }: Login, variables: Variables.Given): Access["env"] =>
  Record.fromIterableWith(keys, (name) => [name, variables[name]?.trim() || undefined])

const commandOf = ({ command, stored }: Login, site: Site, { present }: Found): string => {
  if (stored === undefined) return command
  const path = pathOf(stored, site)
  if (path === Path.join(site.host.home, stored.file)) return command
  return SignInCommand.savingAt(path, command, relocationOf(stored), (folder) =>
    present.has(folder),
  )
}

/** Access by the preferred key in `variables`, if they hold one. */
export const byKey = (
  login: Login,
  site: Site,
  found: Found,
  variables: Variables.Given,
): Access | undefined => {
  const env = keysIn(login, variables)
  const key = login.keys.find((name) => env[name] !== undefined)
  if (key === undefined) return undefined
  const given = `It was given the key in ${key}. Replace that key`
  // A sign-in would replace the user's usual login, and would not help a lane that has a key of its own.
  const signIn = namesCredential(login, site)
    ? { advice: `${given}, then run this.` }
    : {
        advice: `${given}, or unset it and run this in your own terminal.`,
        command: commandOf(login, site, found),
      }
  return { store: "environment", source: key, links: {}, env, signIn }
}

/** Access by the stored login, with every key taken away. */
export const byStoredLogin = (login: Login, site: Site, found: Found): Access => {
  const { keys, stored } = login
  const links = Record.filter(candidates(stored, site), (path) => found.present.has(path))
  const [linked, source] = Object.entries(links)[0] ?? []
  const orKey =
    keys[0] === undefined || site.settings.token_file !== undefined ? "" : `, or set ${keys[0]}`
  const missing =
    stored === undefined || linked !== undefined
      ? ""
      : `There is no login at ${pathOf(stored, site)}. `
  const common = {
    links,
    credentialFields: stored && { [stored.file]: stored.credentialFields },
    env: keysIn(login, {}),
    signIn: {
      advice: `${missing}Run this in your own terminal${orKey}.`,
      command: commandOf(login, site, found),
    },
  }
  if (linked === keychains) return { ...common, store: "keychain" }
  return { ...common, store: linked === undefined ? "none" : "token_file", source }
}

const none: Access = {
  store: "none",
  links: {},
  env: {},
  signIn: {
    advice:
      "It runs in an empty home: give it what it needs with the lane's pass_env or env. Then run this.",
  },
}

const choose = (login: Login, site: Site, found: Found): Either.Either<Access, Refusal> =>
  login.choice?.access(site, found) ??
  Either.right(
    byKey(login, site, found, variablesOf(login, site)) ?? byStoredLogin(login, site, found),
  )

const accessOf = (login: Login | undefined, site: Site, found: Found): Access => {
  if (login === undefined) return none
  const access = Either.getOrElse(
    choose(login, site, found),
    (refusal): Access => ({ ...none, refusal }),
  )
  // Cron drops the variable, and the user's own login must not go to the lane's gateway in its place.
  const { pass_env, token_file } = site.settings
  const unset = login.keys.find((name) => pass_env.includes(name))
  if (unset === undefined || token_file !== undefined || access.store === "environment")
    return access
  const guidance = `Its pass_env names ${unset}, which is not set here. Set that variable, and retry.`
  return { ...none, refusal: { reason: "auth_required", guidance } }
}

export const toKind = (
  login: Login | undefined,
): Pick<Kind, "tokenFile" | "credentialPaths" | "filesToRead" | "access"> => {
  const stored = login?.stored
  return {
    tokenFile: stored && {
      path: (site) => pathOf(stored, site),
      holdsCredential: stored.holdsCredential,
      expiresAt: stored.expiresAt,
    },
    credentialPaths: (site) => [
      ...credentialPathsOf(stored, site),
      ...(login?.choice?.credentialPaths(site) ?? []),
    ],
    filesToRead: login?.choice?.filesToRead,
    access: (site, found) => accessOf(login, site, found),
  }
}
