import * as Record from "effect/Record"
import type { Access, Site } from "../Lane.js"
import * as Variables from "../Variables.js"

/** With any of these set agy keeps its token in a file, so losing one would change the store and look like a sign-out. */
export const fileStoreSwitches = [
  "SSH_CLIENT",
  "SSH_CONNECTION",
  "SSH_TTY",
  "WSL_DISTRO_NAME",
  "WSL_INTEROP",
  "AGY_CLI_FORCE_FILE_TOKEN_STORAGE",
]

const own = [
  "XDG_RUNTIME_DIR",
  "DBUS_SESSION_BUS_ADDRESS",
  "GOOGLE_GENAI_USE_GCA",
  ...fileStoreSwitches,
]

/** These would move the run from the user's subscription to metered billing. */
const billing =
  /^(GEMINI_API_KEY|GOOGLE_API_KEY|GOOGLE_APPLICATION_CREDENTIALS|GOOGLE_GENAI_USE_VERTEXAI|GOOGLE_CLOUD_.*|VERTEXAI_.*)$/

/** What the user's environment and the lane's settings hand to agy. */
export const inherited = (site: Site): Variables.Given => Variables.inherited(site, own)

export const make = (site: Site, access: Access): Access["env"] =>
  Record.filter(
    // Only this spelling works: `1` and `TRUE` do nothing.
    { ...inherited(site), ...access.env, AGY_CLI_DISABLE_AUTO_UPDATE: "true" },
    (_, name) => !billing.test(name),
  )
