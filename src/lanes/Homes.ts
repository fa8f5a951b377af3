// What every temporary home contains, and the check that nothing else got into it.
import * as Path from "node:path"
import * as Arr from "effect/Array"
import type * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Entry } from "../core/ProcessSpec.js"
import type { Access, Home } from "./Lane.js"

/** The folders of one run. */
export interface Folders {
  readonly home: string
  /** The program's working folder. */
  readonly workspace: string
  readonly tmp: string
  /** The folder of stand-in programs, which comes first on the run's PATH. */
  readonly stubs: string
}

/** The folder, under a home, in which macOS looks for the keychain. */
export const keychains = "Library/Keychains"

/** The path of the home in a run's folder. */
export const homePath = (folder: string): string => Path.join(folder, "home")

export const file = (path: string, content: string): Entry => ({ _tag: "File", path, content })

const contentOf = (entry: Entry): string => {
  switch (entry._tag) {
    case "File":
      return entry.content
    case "Link":
      return entry.target
    case "Folder":
      return ""
  }
}

const isAmong = (entries: ReadonlyArray<Entry>, entry: Entry): boolean =>
  entries.some(
    (other) =>
      other._tag === entry._tag &&
      other.path === entry.path &&
      contentOf(other) === contentOf(entry),
  )

/**
 * Says how the entries on disk differ from the expected ones. Nothing else may be there, because a
 * CLI can find MCP servers in several files, in plugins and in agents, and it merges permissions
 * from yet other files.
 */
const findDifference = (
  expected: ReadonlyArray<Entry>,
  found: ReadonlyArray<Entry>,
): Option.Option<string> => {
  const unexpected = found.filter((entry) => !isAmong(expected, entry))
  const missing = expected.filter((entry) => entry._tag !== "Folder" && !isAmong(found, entry))
  const withServers = unexpected.filter((entry) => /mcp_?servers/i.test(contentOf(entry)))
  return Arr.head([
    ...withServers.map(({ path }) => `${path} declares MCP servers`),
    ...missing.map(({ path }) => `${path} is missing or altered`),
    ...unexpected.map(({ path }) => `${path} is not part of it`),
  ])
}

/** A signed-out program would open a browser with one of these, so each gets a stub that fails. */
const browsers = ["open", "xdg-open", "wslview", "x-www-browser", "www-browser", "sensible-browser"]

const credentialLinks = (home: string, access: Access): ReadonlyArray<Entry> =>
  Object.entries(access.links).map(([path, target]) => ({
    _tag: "Link",
    path: Path.join(home, path),
    target,
    credentialFields: access.credentialFields?.[path],
  }))

/**
 * Completes a home from the kind's own entries and variables. A link to one of the user's files
 * replaces the kind's entry at the same path.
 */
export const assemble = (
  folders: Folders,
  access: Access,
  ownEntries: ReadonlyArray<Entry>,
  ownEnv: Access["env"],
): Home => {
  const links = credentialLinks(folders.home, access)
  const entries: ReadonlyArray<Entry> = [
    ...ownEntries.filter((entry) => !links.some((link) => link.path === entry.path)),
    ...browsers.map((name) => file(Path.join(folders.stubs, name), "#!/bin/sh\nexit 1\n")),
    { _tag: "Folder", path: folders.tmp },
    ...links,
  ]
  const searchPath = ownEnv.PATH || "/usr/local/bin:/usr/bin:/bin"
  const env = {
    ...Record.filter(ownEnv, Predicate.isString),
    HOME: folders.home,
    TMPDIR: folders.tmp,
    PATH: `${folders.stubs}${Path.delimiter}${searchPath}`,
  }
  return {
    entries,
    env,
    cwd: folders.workspace,
    inspect: (found) => findDifference(entries, found),
  }
}
