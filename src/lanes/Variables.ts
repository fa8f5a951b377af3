// Selects the environment variables that a lane's program may see.
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { expand } from "../core/Places.js"
import type { Site } from "./Lane.js"

/** The values of variables, by name. */
export type Env = Record.ReadonlyRecord<string, string>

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

const isHarmless = (name: string): boolean =>
  harmless.includes(name) || /^LC_/.test(name) || /^(https?|all|no)_proxy$/i.test(name)

/** All of the user's environment. */
export const exported = ({ host }: Site): Env => Record.filter(host.env, Predicate.isString)

/** The user's environment, overridden by the lane's `env`. */
export const withLaneEnv = (site: Site): Env => ({ ...exported(site), ...site.settings.env })

const exportedWhere = (site: Site, isWanted: (name: string) => boolean): Env =>
  Record.filter(exported(site), (_, name) => isWanted(name))

/** The variables that the lane's settings name in `pass_env` or set in `env`. */
export const configured = (site: Site): Env => ({
  ...exportedWhere(site, (name) => site.settings.pass_env.includes(name)),
  ...site.settings.env,
})

/** The user's harmless variables and those in `extraNames`, overridden by the configured ones. */
export const inherited = (site: Site, extraNames: ReadonlyArray<string>): Env => ({
  ...exportedWhere(site, (name) => isHarmless(name) || extraNames.includes(name)),
  ...configured(site),
})

/** The variables whose names match any of the patterns. */
export const matching = (variables: Env, patterns: ReadonlyArray<RegExp>): Env =>
  Record.filter(variables, (_, name) => patterns.some((pattern) => pattern.test(name)))

const holdsPath = /_(?:FILE|CREDENTIALS|CERTS?|CLIENT_KEY|BUNDLE|DIR|PATH)$/

/** A run has its own working folder and home, so a relative path or a `~` would lead nowhere. */
export const withAbsolutePaths = ({ host }: Site, variables: Env): Env =>
  Record.map(variables, (value, name) =>
    value !== "" && holdsPath.test(name) ? expand(host, value) : value,
  )
