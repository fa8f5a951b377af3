// How a program in a temporary home reaches its vendor's key, or the login that works in the user's terminal.
import * as Path from "node:path"
import * as Record from "effect/Record"
import { expand } from "../../core/Places.js"
import { keychains } from "../Homes.js"
import type { Access, Found, Kind, Site, TokenFile } from "../Lane.js"
import * as Variables from "../Variables.js"

export interface Login {
  /** The variables that can hold a key, the one that the program prefers first. */
  readonly keys: ReadonlyArray<string>
  /** What a person runs in their own terminal to sign in. */
  readonly command: string
  readonly stored?: Stored
}

export interface Stored extends Pick<TokenFile, "holdsCredential"> {
  /** The login's file, from a home folder. */
  readonly file: string
  /** The user's own, where a variable has moved it. */
  readonly moved?: (env: Site["host"]["env"]) => string | undefined
  /** Other files that may hold a credential: the path in our home, and the name beside the user's `file`. */
  readonly others?: Readonly<Record<string, string>>
  /** On macOS the login is in the keychain. */
  readonly keychain?: boolean
}

const pathOf = ({ file, moved }: Stored, { host, settings }: Site): string =>
  settings.token_file ?? expand(host, moved?.({ ...host.env, ...settings.env }) || Path.join(host.home, file))

/** Each path in our home, with the user's that it would link to. */
const candidates = (stored: Stored | undefined, site: Site): Variables.Given => {
  if (stored === undefined) return {}
  const main = pathOf(stored, site)
  if (site.settings.token_file !== undefined) return { [stored.file]: main }
  return {
    [stored.file]: main,
    ...Record.map(stored.others ?? {}, (name) => Path.join(Path.dirname(main), name)),
    ...(stored.keychain && site.host.platform === "darwin" && { [keychains]: Path.join(site.host.home, keychains) }),
  }
}

const access = ({ keys, command, stored }: Login, site: Site, { present }: Found): Access => {
  // A lane that names a credential is an account of its own, and a key that is lying about must not outrank it.
  const configured = Variables.configured(site)
  const apart = site.settings.token_file !== undefined || keys.some((name) => name in configured)
  const offered = apart ? configured : site.host.env
  const env = Record.fromIterableWith(keys, (name) => [name, offered[name]?.trim() || undefined])

  const key = keys.find((name) => env[name] !== undefined)
  if (key !== undefined) {
    const advice = `It was given the key in ${key}. Replace that key, or unset it and run this in your own terminal.`
    return { store: "environment", source: key, links: {}, env, signIn: { advice, command } }
  }
  const links = Record.filter(candidates(stored, site), (path) => present.has(path))
  const [linked, source] = Object.entries(links)[0] ?? []
  const own =
    site.settings.token_file === undefined ? "" : ` Then move ~/${stored?.file} to ${site.settings.token_file}.`
  const orKey = keys[0] === undefined || own !== "" ? "" : `, or set ${keys[0]}`
  const missing = stored === undefined || linked !== undefined ? "" : `There is no login at ${pathOf(stored, site)}. `
  const signIn = { advice: `${missing}Run this in your own terminal${orKey}.${own}`, command }
  if (linked === keychains) return { store: "keychain", links, env, signIn }
  return { store: linked === undefined ? "none" : "token_file", source, links, env, signIn }
}

const none: Access = {
  store: "none",
  links: {},
  env: {},
  signIn: {
    advice: "It runs in an empty home: give it what it needs with the lane's pass_env or env. Then run this.",
  },
}

export const toKind = (login: Login | undefined): Pick<Kind, "tokenFile" | "landmarks" | "access"> => {
  const stored = login?.stored
  return {
    tokenFile: stored && { path: (site) => pathOf(stored, site), holdsCredential: stored.holdsCredential },
    landmarks: (site) => Object.values(candidates(stored, site)),
    access: (site, found) => (login === undefined ? none : access(login, site, found)),
  }
}
