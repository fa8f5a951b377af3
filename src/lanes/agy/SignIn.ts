// How agy, in a temporary home, reaches the sign-in that works in the user's terminal. That sign-in
// is in a token file, in the macOS keychain, or in a keyring on the session's D-Bus.
import * as Path from "node:path"
import * as Record from "effect/Record"
import * as Login from "../define/Login.js"
import { keychains } from "../Homes.js"
import type { Access, Found, Site, TokenFile } from "../Lane.js"
import * as SignInCommand from "../SignInCommand.js"
import * as Variables from "../Variables.js"
import { cli } from "./Facts.js"

const forceFileStore = "AGY_CLI_FORCE_FILE_TOKEN_STORAGE"

/**
 * If any of these is set, agy keeps its token in a file. A run that lost one would look in another
 * store, and would seem to be signed out.
 */
const fileStoreSwitches = [
  "SSH_CLIENT",
  "SSH_CONNECTION",
  "SSH_TTY",
  "WSL_DISTRO_NAME",
  "WSL_INTEROP",
  forceFileStore,
]

const inheritedVariables = (site: Site): Variables.Env =>
  Variables.inherited(site, [
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "GOOGLE_GENAI_USE_GCA",
    ...fileStoreSwitches,
  ])

/** These variables would move the run from the user's subscription to metered billing. */
const billingVariables =
  /^(GEMINI_API_KEY|GOOGLE_API_KEY|GOOGLE_APPLICATION_CREDENTIALS|GOOGLE_GENAI_USE_VERTEXAI|GOOGLE_CLOUD_.*|VERTEXAI_.*)$/

/** The variables that a run gets from the user, from the lane's settings and from its sign-in. */
export const environment = (site: Site, access: Access): Access["env"] => {
  const variables = { ...inheritedVariables(site), ...access.env }
  return Record.filter(variables, (_, name) => !billingVariables.test(name))
}

const tokenInHome = cli.relocation.file

const credentialFields = ["token.refresh_token"]

const usualTokenPath = ({ host }: Site): string => Path.join(host.home, tokenInHome)

export const tokenFile: TokenFile = {
  path: (site) => site.settings.token_file ?? usualTokenPath(site),
  holdsCredential: Login.holdsAnyOf(credentialFields),
}

const storePaths = (site: Site): Record<"token" | "keychain" | "runtime" | "bus", string> => {
  const runtime = inheritedVariables(site).XDG_RUNTIME_DIR || `/run/user/${site.host.uid}`
  return {
    token: tokenFile.path(site),
    keychain: Path.join(site.host.home, keychains),
    runtime,
    bus: `${runtime}/bus`,
  }
}

export const credentialPaths = (site: Site): ReadonlyArray<string> => {
  const { token, keychain, bus } = storePaths(site)
  return [token, keychain, bus]
}

/**
 * A lane with its own token file has its own account, and must be kept from the keyring, which agy
 * would prefer. A second lane of this kind is kept from it even while its file is missing, or it
 * would run on the first lane's account.
 */
const hasOwnAccount = (site: Site, { ownCredential }: Found): boolean => {
  const isSecondLane = site.settings.kind !== undefined
  return tokenFile.path(site) !== usualTokenPath(site) && (ownCredential || isSecondLane)
}

const hasKeychain = (site: Site, { present }: Found): boolean =>
  site.host.platform === "darwin" && present.has(storePaths(site).keychain)

const signInAdvice = "Run this in your own terminal, then retry."

const useFileAdvice = `run this in your own terminal with ${forceFileStore}=true before it, so that agy saves a token file.`

/** The store that agy will use, and the variables that lead it there. */
interface StoreChoice extends Pick<Access, "store" | "env"> {
  readonly advice: string
}

const findKeyring = (site: Site, found: Found): StoreChoice | undefined => {
  const variables = inheritedVariables(site)
  if (fileStoreSwitches.some((name) => variables[name])) return undefined

  const { token, runtime, bus } = storePaths(site)
  const hasToken = found.present.has(token)
  // A background job may be unable to open the keyring that the terminal uses.
  const advice = hasToken
    ? signInAdvice
    : `${signInAdvice} If agy already works there, this job cannot open your keyring: ${useFileAdvice}`
  if (hasKeychain(site, found)) return { store: "keychain", env: {}, advice }
  if (variables.DBUS_SESSION_BUS_ADDRESS) return { store: "keyring", env: {}, advice }

  // cron drops the session's variables, but the session's bus may still be there.
  if (hasToken || !found.present.has(bus)) return undefined
  const env = { DBUS_SESSION_BUS_ADDRESS: `unix:path=${bus}`, XDG_RUNTIME_DIR: runtime }
  return { store: "keyring", env, advice }
}

const chooseStore = (site: Site, found: Found): StoreChoice => {
  const token = tokenFile.path(site)
  if (hasOwnAccount(site, found)) {
    return {
      store: "token_file",
      env: { [forceFileStore]: "true", DBUS_SESSION_BUS_ADDRESS: undefined },
      advice: `This lane has a token file of its own, ${token}. ${signInAdvice}`,
    }
  }
  const keyring = findKeyring(site, found)
  if (keyring !== undefined) return keyring
  if (found.present.has(token)) return { store: "token_file", env: {}, advice: signInAdvice }

  const advice =
    `No credential store can be reached from here: there is no token file at ${token}, and no keyring session ` +
    `(D-Bus or keychain). A sign-in to your desktop's keyring will not help this job: ${useFileAdvice}`
  return { store: "none", env: {}, advice }
}

const signInCommand = (site: Site): string => {
  const token = tokenFile.path(site)
  if (token === usualTokenPath(site)) return cli.signIn
  return SignInCommand.savingAt(token, cli.signIn, cli.relocation, () => false)
}

export const access = (site: Site, found: Found): Access => {
  const { token, keychain } = storePaths(site)
  const { store, env, advice } = chooseStore(site, found)
  const links: Record<string, string> = {}
  if (found.present.has(token)) links[tokenInHome] = token
  if (hasKeychain(site, found) && !hasOwnAccount(site, found)) links[keychains] = keychain
  return {
    store,
    source: store === "token_file" ? token : undefined,
    links,
    credentialFields: { [tokenInHome]: credentialFields },
    env,
    signIn: { advice, command: signInCommand(site) },
  }
}
