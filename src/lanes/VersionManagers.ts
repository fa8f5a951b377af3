// A version manager's shim finds the real program through folders under HOME, which a temporary home does not have.
import * as Path from "node:path"
import type { Entry } from "../core/Launch.js"
import type { Site } from "./Lane.js"
import type { Given } from "./Variables.js"

interface Manager {
  /** The variables that name its folders, with their defaults. The first folder holds the shims. */
  readonly folders: (
    under: (xdgVariable: string, fallback: string) => string,
    home: string,
  ) => Given
  readonly switches?: Given
}

const mise: Manager = {
  folders: (under) => ({
    MISE_DATA_DIR: Path.join(under("XDG_DATA_HOME", ".local/share"), "mise"),
    MISE_CONFIG_DIR: Path.join(under("XDG_CONFIG_HOME", ".config"), "mise"),
    MISE_STATE_DIR: Path.join(under("XDG_STATE_HOME", ".local/state"), "mise"),
  }),
  // The user's configuration could otherwise override the run's variables, run hooks or start an install.
  switches: {
    MISE_NO_ENV: "1",
    MISE_NO_HOOKS: "1",
    MISE_AUTO_INSTALL: "0",
    MISE_NOT_FOUND_AUTO_INSTALL: "0",
  },
}

const volta: Manager = { folders: (_, home) => ({ VOLTA_HOME: Path.join(home, ".volta") }) }

const asdf: Manager = { folders: (_, home) => ({ ASDF_DATA_DIR: Path.join(home, ".asdf") }) }

/** The variables for each manager whose shims are the lane's program, or on its PATH, where `node` may be one. */
export const variablesOf = ({ host, settings }: Site): Given => {
  const under = (xdgVariable: string, fallback: string) =>
    host.env[xdgVariable] || Path.join(host.home, fallback)
  const searched = (settings.env.PATH ?? host.env.PATH ?? "").split(Path.delimiter)
  const places = [settings.command?.[0] ?? settings.bin ?? "", ...searched]
  const variables = [mise, volta, asdf].flatMap(({ folders, switches = {} }) => {
    const named = Object.entries(folders(under, host.home)).map(([name, usual]) => [
      name,
      host.env[name] || usual,
    ])
    const isInUse = places.some((place) => place.startsWith(`${named[0]?.[1]}/`))
    return isInUse ? [...named, ...Object.entries(switches)] : []
  })
  return Object.fromEntries(variables)
}

/** asdf and mise take the user's default versions from this file, and only from under HOME. */
export const entriesOf = (site: Site, home: string): ReadonlyArray<Entry> => {
  const variables = variablesOf(site)
  if (!("ASDF_DATA_DIR" in variables || "MISE_DATA_DIR" in variables)) return []
  const name = ".tool-versions"
  return [{ _tag: "Link", path: Path.join(home, name), target: Path.join(site.host.home, name) }]
}
