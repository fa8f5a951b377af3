// Keeps the shims of mise, Volta and asdf working in a run. A shim finds the real program through
// folders under HOME, which a temporary home does not have.
import * as Path from "node:path"
import * as Record from "effect/Record"
import type { Entry } from "../core/ProcessSpec.js"
import type { Site } from "./Lane.js"
import type { Env } from "./Variables.js"

interface Manager {
  /** The variables that name its folders, with their defaults. The first folder has the shims. */
  readonly defaultFolders: (host: Site["host"]) => Env
  /** Further variables that a run needs. */
  readonly switches?: Env
}

const mise: Manager = {
  defaultFolders: ({ env, home }) => ({
    MISE_DATA_DIR: Path.join(env.XDG_DATA_HOME || Path.join(home, ".local/share"), "mise"),
    MISE_CONFIG_DIR: Path.join(env.XDG_CONFIG_HOME || Path.join(home, ".config"), "mise"),
    MISE_STATE_DIR: Path.join(env.XDG_STATE_HOME || Path.join(home, ".local/state"), "mise"),
  }),
  // The user's configuration could otherwise override the run's variables, run hooks or start an
  // install.
  switches: {
    MISE_NO_ENV: "1",
    MISE_NO_HOOKS: "1",
    MISE_AUTO_INSTALL: "0",
    MISE_NOT_FOUND_AUTO_INSTALL: "0",
  },
}

const volta: Manager = {
  defaultFolders: ({ home }) => ({ VOLTA_HOME: Path.join(home, ".volta") }),
}

const asdf: Manager = {
  defaultFolders: ({ home }) => ({ ASDF_DATA_DIR: Path.join(home, ".asdf") }),
}

/** The lane's program may be a shim, and so may the `node` that it finds on its PATH. */
const usesShimsIn = ({ host, settings }: Site, folder: string | undefined): boolean => {
  const program = settings.command?.[0] ?? settings.bin ?? ""
  const searchPath = settings.env.PATH ?? host.env.PATH ?? ""
  const paths = [program, ...searchPath.split(Path.delimiter)]
  return paths.some((path) => path.startsWith(`${folder}/`))
}

const variablesOfManager = (site: Site, { defaultFolders, switches }: Manager): Env => {
  const { host } = site
  const folders = Record.map(defaultFolders(host), (usual, name) => host.env[name] || usual)
  const [shimFolder] = Object.values(folders)
  return usesShimsIn(site, shimFolder) ? { ...folders, ...switches } : {}
}

/** The variables of each manager whose shims the lane uses. */
export const variables = (site: Site): Env => ({
  ...variablesOfManager(site, mise),
  ...variablesOfManager(site, volta),
  ...variablesOfManager(site, asdf),
})

/** asdf and mise read the user's default versions from a file that must be directly under HOME. */
export const homeEntries = (site: Site, home: string): ReadonlyArray<Entry> => {
  const inUse = variables(site)
  if (!("ASDF_DATA_DIR" in inUse || "MISE_DATA_DIR" in inUse)) return []
  const name = ".tool-versions"
  return [{ _tag: "Link", path: Path.join(home, name), target: Path.join(site.host.home, name) }]
}
