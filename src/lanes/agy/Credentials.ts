// How agy, in a temporary home, reaches the sign-in that works in the user's terminal.
import * as Path from "node:path"
import { keychains } from "../Homes.js"
import type { Access, Found, Site } from "../Lane.js"
import * as Programs from "../Programs.js"
import * as SignInCommand from "../SignInCommand.js"
import * as TokenFiles from "../TokenFiles.js"
import * as Environment from "./Environment.js"
import * as Layout from "./Layout.js"

const { signIn: plainCommand, relocation } = Programs.byKind.agy

const forceFile = "AGY_CLI_FORCE_FILE_TOKEN_STORAGE"

const credentialFields = ["token.refresh_token"]

export const tokenFile = ({ host, settings }: Site): string =>
  settings.token_file ?? Path.join(host.home, Layout.tokenFile)

export const holdsCredential = TokenFiles.holdsAnyOf(credentialFields)

const places = (site: Site) => {
  const runtime = Environment.inherited(site).XDG_RUNTIME_DIR || `/run/user/${site.host.uid}`
  return {
    token: tokenFile(site),
    keychain: Path.join(site.host.home, keychains),
    runtime,
    bus: `${runtime}/bus`,
  }
}

export const credentialPaths = (site: Site): ReadonlyArray<string> => {
  const { token, keychain, bus } = places(site)
  return [token, keychain, bus]
}

export const access = (site: Site, { present, ownCredential }: Found): Access => {
  const { token, keychain, runtime, bus } = places(site)
  const env = Environment.inherited(site)
  const onMac = site.host.platform === "darwin"
  const usual = Path.join(site.host.home, Layout.tokenFile)
  // A token file of its own is an account of its own, and agy would prefer the keyring's.
  // A second lane of this kind stays apart when its file is missing, too, or it would run on the first one's account.
  const apart = token !== usual && (ownCredential || site.settings.kind !== undefined)
  const command =
    token === usual
      ? plainCommand
      : SignInCommand.savingAt(token, plainCommand, relocation, () => false)
  const links = {
    ...(present.has(token) && { [Layout.tokenFile]: token }),
    ...(onMac && present.has(keychain) && !apart && { [keychains]: keychain }),
  }
  const via = (store: Access["store"], advice: string, extra: Access["env"] = {}): Access => ({
    store,
    source: store === "token_file" ? token : undefined,
    links,
    credentialFields: { [Layout.tokenFile]: credentialFields },
    env: extra,
    signIn: { advice, command },
  })

  const signIn = "Run this in your own terminal, then retry."
  const useFile = `run this in your own terminal with ${forceFile}=true before it, so that agy saves a token file.`
  // Without the token file, the store that the terminal uses may be out of a background job's reach.
  const signInOrUseFile = `${signIn} If agy already works there, this job cannot open your keyring: ${useFile}`
  const keyringAdvice = present.has(token) ? signIn : signInOrUseFile

  if (apart) {
    const advice = `This lane has a token file of its own, ${token}. ${signIn}`
    return via("token_file", advice, { [forceFile]: "true", DBUS_SESSION_BUS_ADDRESS: undefined })
  }
  if (!Environment.fileStoreSwitches.some((name) => env[name])) {
    if (onMac && present.has(keychain)) return via("keychain", keyringAdvice)
    if (env.DBUS_SESSION_BUS_ADDRESS) return via("keyring", keyringAdvice)
    // cron drops the session's variables, but the session's bus may still be there.
    if (!present.has(token) && present.has(bus)) {
      return via("keyring", keyringAdvice, {
        DBUS_SESSION_BUS_ADDRESS: `unix:path=${bus}`,
        XDG_RUNTIME_DIR: runtime,
      })
    }
  }
  if (present.has(token)) return via("token_file", signIn)
  return via(
    "none",
    `No credential store can be reached from here: there is no token file at ${token}, and no keyring session ` +
      `(D-Bus or keychain). A sign-in to your desktop's keyring will not help this job: ${useFile}`,
  )
}
