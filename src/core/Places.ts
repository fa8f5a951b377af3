// Says where our files are. The gate bundles this file, so it uses no Effect.
import * as Path from "node:path"

export interface User {
  readonly env: Readonly<Record<string, string | undefined>>
  readonly cwd: string
  readonly home: string
}

/** An absolute path for one that a person wrote, with `~` for their home. */
export const expand = (user: User, path: string, from: string = user.cwd): string =>
  /^~(\/|$)/.test(path) ? Path.join(user.home, path.slice(1)) : Path.resolve(from, path)

/** Our folder under an XDG base directory. The specification says to ignore a relative value. */
const xdgFolder = (user: User, variable: string, fallback: string): string => {
  const base = user.env[variable] ?? ""
  return Path.join(Path.isAbsolute(base) ? base : Path.join(user.home, fallback), "lanekeeper")
}

export const stateFolder = (user: User): string => {
  const named = user.env.LANEKEEPER_STATE_DIR
  return named ? expand(user, named) : xdgFolder(user, "XDG_STATE_HOME", ".local/state")
}

/** The ledger's name in the state folder. */
export const ledgerFile = "ledger.jsonl"

export const usualConfig = (user: User): string =>
  Path.join(xdgFolder(user, "XDG_CONFIG_HOME", ".config"), "config.json")
