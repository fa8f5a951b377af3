// The variables that a lane's program may see.
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Site } from "./Lane.js"

export type Given = Record.ReadonlyRecord<string, string>

const harmless = ["PATH", "LANG", "LANGUAGE", "TZ", "TERM", "USER", "LOGNAME", "SSL_CERT_FILE", "SSL_CERT_DIR"]

const isHarmless = (name: string) =>
  harmless.includes(name) || /^LC_/.test(name) || /^(https?|all|no)_proxy$/i.test(name)

const ofHost = ({ host }: Site, isWanted: (name: string) => boolean): Given =>
  Record.filter(Record.filter(host.env, Predicate.isString), (_, name) => isWanted(name))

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
