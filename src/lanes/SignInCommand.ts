// Builds the command that signs a lane in. A CLI's plain command would replace the user's usual
// login, so a lane with a login of its own gets a command that writes only to that login.
// The gate bundles this file, so it must not import Effect.
import * as Path from "node:path"
import * as Places from "../core/Places.js"
import * as Sh from "../core/Sh.js"
import * as Programs from "./Programs.js"

/** The value of the relocation's variable that makes the CLI save its login at `tokenFile`. */
export const folderFor = ({ file }: Programs.Relocation, tokenFile: string): string | undefined =>
  tokenFile.endsWith(`/${file}`) ? Path.resolve(tokenFile.slice(0, -file.length)) : undefined

/**
 * Changes a sign-in command so that the login ends up at `tokenFile`. If no folder makes the CLI
 * save it there, the command signs in to a spare folder and then moves the file.
 */
export const savingAt = (
  tokenFile: string,
  plainCommand: string,
  relocation: Programs.Relocation,
  exists: (folder: string) => boolean,
): string => {
  const directFolder = folderFor(relocation, tokenFile)
  const folder = directFolder ?? `${tokenFile}.login`
  const words = [`${relocation.variable}=${Sh.word(folder)}`, relocation.prefix, plainCommand]

  const steps: Array<string> = []
  // A CLI may refuse a folder that does not exist, as Codex does.
  if (!exists(folder)) steps.push(`mkdir -p ${Sh.word(folder)}`)
  steps.push(words.filter(Boolean).join(" "))
  if (directFolder === undefined) {
    const saved = Path.join(folder, relocation.file)
    steps.push(`mv ${Sh.word(saved)} ${Sh.word(tokenFile)}`)
  }
  return steps.join(" && ")
}

/** The settings of a lane that say whose account it uses. */
export interface AccountSettings {
  /** An absolute path. */
  readonly token_file?: string | undefined
  readonly env?: Readonly<Record<string, string>> | undefined
  readonly pass_env?: ReadonlyArray<string> | undefined
}

const hasKeyOrCloud = (
  { keys, cloudSwitches = [] }: Programs.Program,
  { env = {}, pass_env = [] }: AccountSettings,
): boolean =>
  keys.some((name) => env[name] || pass_env.includes(name)) ||
  cloudSwitches.some((name) => Programs.isOn(env[name]))

/** The path of the login, if the CLI's own variable has moved it. */
const movedLogin = (
  { variable, file }: Programs.Relocation,
  settings: AccountSettings,
  user: Places.User,
): string | undefined => {
  // A lane never takes its login from another HOME.
  if (variable === "HOME") return undefined
  const folder = settings.env?.[variable] ?? user.env[variable]
  return folder ? Path.join(Places.expand(user, folder), file) : undefined
}

/** The command that signs in a lane. A lane with its own key or cloud account has none. */
export const forLane = (
  cli: Programs.Program,
  settings: AccountSettings,
  user: Places.User,
  exists: (folder: string) => boolean,
): string | undefined => {
  if (hasKeyOrCloud(cli, settings)) return undefined
  const tokenFile = settings.token_file ?? movedLogin(cli.relocation, settings, user)
  return tokenFile ? savingAt(tokenFile, cli.signIn, cli.relocation, exists) : cli.signIn
}
