// The variables that a lane's program may see.
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { expand } from "../core/Places.js"
import type { Site } from "./Lane.js"

export type Given = Record.ReadonlyRecord<string, string>

const harmless = [
  "PATH",
  "LANG",
  "LANGUAGE",
  "TZ",
  "TERM",
  "USER",
  "LOGNAME",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
]

const isHarmless = (name: string) =>
  harmless.includes(name) || /^LC_/.test(name) || /^(https?|all|no)_proxy$/i.test(name)

/** All of the user's environment. */
export const exported = ({ host }: Site): Given => Record.filter(host.env, Predicate.isString)

const ofHost = (site: Site, isWanted: (name: string) => boolean): Given =>
  Record.filter(exported(site), (_, name) => isWanted(name))

/** What the lane's settings hand over by name. */
export const configured = (site: Site): Given => ({
  ...ofHost(site, (name) => site.settings.pass_env.includes(name)),
  ...site.settings.env,
})

/** Those, over what any program gets of the user's environment, and this one's `own`. */
export const inherited = (site: Site, own: ReadonlyArray<string>): Given => ({
  ...ofHost(site, (name) => isHarmless(name) || own.includes(name)),
  ...configured(site),
})

export const matching = (variables: Given, names: ReadonlyArray<RegExp>): Given =>
  Record.filter(variables, (_, name) => names.some((pattern) => pattern.test(name)))

const namesFile = /_(?:FILE|CREDENTIALS|CERTS?|CLIENT_KEY|BUNDLE|DIR|PATH)$/

/** A run has another working folder and home, from which a relative path or a `~` would lead nowhere. */
export const withAbsolutePaths = ({ host }: Site, variables: Given): Given =>
  Record.map(variables, (value, name) =>
    value !== "" && namesFile.test(name) ? expand(host, value) : value,
  )
