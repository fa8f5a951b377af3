// Gives a lane's account to a program that keeps its login and its settings in one folder, which a
// variable names. The program gets that folder itself where it can, and otherwise an overlay of it.
import * as Path from "node:path"
import type { Access, Found, Site } from "../Lane.js"
import * as SignInCommand from "../SignInCommand.js"
import type { AccountSetup } from "../WithTools.js"
import * as Login from "./Login.js"

export interface Layout {
  readonly stored: Login.Stored
  /** The path of the settings under the folder. */
  readonly settingsFile: string
}

/** The folder whose settings apply to a lane. */
export interface OwnHome {
  readonly layout: Layout
  readonly folder: string
  readonly settingsPath: string
  /** The lane's token file, unless that is the folder's own login. */
  readonly outsideLogin: string | undefined
}

const homesOf = (layout: Layout, site: Site): { user: OwnHome; lane: OwnHome | undefined } => {
  const relocation = Login.relocationOf(layout.stored)
  const { token_file, ...otherSettings } = site.settings
  const at = (folder: string): OwnHome => ({
    layout,
    folder,
    settingsPath: Path.join(folder, layout.settingsFile),
    outsideLogin: token_file === Path.join(folder, relocation.file) ? undefined : token_file,
  })
  const usualLogin = Login.pathOf(layout.stored, { ...site, settings: otherSettings })
  const laneFolder = token_file && SignInCommand.folderFor(relocation, token_file)
  return {
    user: at(SignInCommand.folderFor(relocation, usualLogin) ?? site.host.home),
    lane: laneFolder ? at(laneFolder) : undefined,
  }
}

/** The settings files among which `choose` chooses. */
export const settingsPaths = (layout: Layout, site: Site): ReadonlyArray<string> =>
  Object.values(homesOf(layout, site)).flatMap((home) => home?.settingsPath ?? [])

/** The folder of the lane's token file, unless only the user's usual folder has settings. */
export const choose = (layout: Layout, site: Site, { present }: Found): OwnHome => {
  const { user, lane } = homesOf(layout, site)
  if (lane === undefined) return user
  return present.has(lane.settingsPath) || !present.has(user.settingsPath) ? lane : user
}

/** `settings` is the text that the program must see in place of the folder's own settings. */
export const setUp = (
  { layout, folder, outsideLogin }: OwnHome,
  { env }: Access,
  settings: string | undefined,
): AccountSetup => {
  const { variable, file } = Login.relocationOf(layout.stored)
  if (outsideLogin === undefined && settings === undefined) {
    return { env: { ...env, [variable]: folder } }
  }
  const files = settings === undefined ? {} : { [layout.settingsFile]: settings }
  const login = outsideLogin === undefined ? undefined : { path: file, target: outsideLogin }
  return { env, overlay: { variable, base: folder, files, login } }
}
