// The command that signs a lane in. A CLI's plain command replaces the user's usual login, so a lane with a login of
// its own gets a command that writes only there. Shared with the gate, so free of Effect.
import * as Path from "node:path"
import * as Places from "../core/Places.js"
import * as Sh from "../core/Sh.js"
import * as Programs from "./Programs.js"

/** The folder to name in the variable, if some folder makes the CLI save its login at `tokenFile`. */
export const folderOf = ({ file }: Programs.Relocation, tokenFile: string): string | undefined =>
  tokenFile.endsWith(`/${file}`) ? Path.resolve(tokenFile.slice(0, -file.length)) : undefined

/** `plain`, changed so that the login ends up at `tokenFile`. Codex refuses a folder that does not exist. */
export const savingAt = (
  tokenFile: string,
  plain: string,
  relocation: Programs.Relocation,
  exists: (folder: string) => boolean,
): string => {
  const direct = folderOf(relocation, tokenFile)
  const folder = direct ?? `${tokenFile}.login`
  const steps = [
    exists(folder) ? undefined : `mkdir -p ${Sh.word(folder)}`,
    [`${relocation.variable}=${Sh.word(folder)}`, relocation.prefix, plain]
      .filter(Boolean)
      .join(" "),
    direct === undefined
      ? `mv ${Sh.word(Path.join(folder, relocation.file))} ${Sh.word(tokenFile)}`
      : undefined,
  ]
  return steps.filter(Boolean).join(" && ")
}

/** The settings of a lane that say whose account it is. */
export interface AccountSettings {
  /** An absolute path. */
  readonly token_file?: string | undefined
  readonly env?: Readonly<Record<string, string>> | undefined
  readonly pass_env?: ReadonlyArray<string> | undefined
}

/** What signs in a lane with these settings, or `undefined` if its own key or cloud account leaves nothing to sign in. */
export const ofLane = (
  { signIn, relocation, keys, cloudSwitches = [] }: Programs.Program,
  { token_file, env = {}, pass_env = [] }: AccountSettings,
  user: Places.User,
  exists: (folder: string) => boolean,
): string | undefined => {
  const hasKey = keys.some((name) => env[name] || pass_env.includes(name))
  if (hasKey || cloudSwitches.some((name) => Programs.isOn(env[name]))) return undefined
  // A lane never takes its login from another HOME, so only a CLI's own variable can move it.
  const folder =
    relocation.variable === "HOME" ? undefined : { ...user.env, ...env }[relocation.variable]
  const tokenFile =
    token_file ?? (folder && Path.join(Places.expand(user, folder), relocation.file))
  return tokenFile ? savingAt(tokenFile, signIn, relocation, exists) : signIn
}
