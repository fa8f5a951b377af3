import * as Path from "node:path"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Access, Site } from "../Lane.js"
import type { Layout } from "./Layout.js"

/** With any of these set agy keeps its token in a file, so losing one would change the store and look like a sign-out. */
export const fileStoreSwitches = [
  "SSH_CLIENT",
  "SSH_CONNECTION",
  "SSH_TTY",
  "WSL_DISTRO_NAME",
  "WSL_INTEROP",
  "AGY_CLI_FORCE_FILE_TOKEN_STORAGE",
]

const allowed = new Set([
  ...["PATH", "LANG", "LANGUAGE", "TZ", "TERM", "USER", "LOGNAME", "SSL_CERT_FILE", "SSL_CERT_DIR"],
  ...["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "GOOGLE_GENAI_USE_GCA"],
  ...fileStoreSwitches,
])

const isAllowed = (name: string) => allowed.has(name) || /^LC_/.test(name) || /^(https?|all|no)_proxy$/i.test(name)

/** These would move the run from the user's subscription to metered billing. */
const billing =
  /^(GEMINI_API_KEY|GOOGLE_API_KEY|GOOGLE_APPLICATION_CREDENTIALS|GOOGLE_GENAI_USE_VERTEXAI|GOOGLE_CLOUD_.*|VERTEXAI_.*)$/

/** What the user's environment and the lane's settings hand to agy. */
export const inherited = ({ host, settings }: Site): Record.ReadonlyRecord<string, string> => ({
  ...Record.filter(
    Record.filter(host.env, Predicate.isString),
    (_, name) => isAllowed(name) || settings.pass_env.includes(name),
  ),
  ...settings.env,
})

export const make = (site: Site, access: Access, layout: Layout): Record.ReadonlyRecord<string, string> => {
  const given = inherited(site)
  const env = {
    ...given,
    ...access.env,
    HOME: layout.home,
    TMPDIR: layout.tmp,
    PATH: [layout.stubs, given.PATH || "/usr/local/bin:/usr/bin:/bin"].join(Path.delimiter),
    // Only this spelling works: `1` and `TRUE` do nothing.
    AGY_CLI_DISABLE_AUTO_UPDATE: "true",
  }
  return Record.filter(
    Record.filter<string, string | undefined, string>(env, Predicate.isString),
    (_, name) => !billing.test(name),
  )
}
