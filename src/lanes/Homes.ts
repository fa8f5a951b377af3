// What every temporary home has, and the check that it is whole.
import * as Path from "node:path"
import * as Arr from "effect/Array"
import type * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Entry } from "../core/Launch.js"
import type { Access, Home } from "./Lane.js"

export interface Places {
  readonly home: string
  readonly workspace: string
  readonly tmp: string
  readonly stubs: string
}

/** Where macOS looks for the keychain, from a home folder. */
export const keychains = "Library/Keychains"

/** The home in a run's folder. */
export const inRun = (folder: string): string => Path.join(folder, "home")

export const file = (path: string, content: string): Entry => ({ _tag: "File", path, content })

const body = (entry: Entry) =>
  entry._tag === "File" ? entry.content : entry._tag === "Link" ? entry.target : ""

const same = (self: Entry) => (that: Entry) =>
  self._tag === that._tag && self.path === that.path && body(self) === body(that)

/**
 * What is wrong with the folder as `found`. Servers can be declared in several files, in plugins and in agents,
 * and permissions are merged from yet others, so nothing may be there but what we meant to write.
 */
const inspect = (
  meant: ReadonlyArray<Entry>,
  found: ReadonlyArray<Entry>,
): Option.Option<string> => {
  const strays = found.filter((entry) => !meant.some(same(entry)))
  const missing = meant.filter((entry) => entry._tag !== "Folder" && !found.some(same(entry)))
  const servers = strays.filter((entry) => /mcp_?servers/i.test(body(entry)))
  return Arr.head([
    ...servers.map(({ path }) => `${path} declares MCP servers`),
    ...missing.map(({ path }) => `${path} is missing or altered`),
    ...strays.map(({ path }) => `${path} is not part of it`),
  ])
}

/** A program that is signed out opens a browser with one of these. */
const browsers = ["open", "xdg-open", "wslview", "x-www-browser", "www-browser", "sensible-browser"]

/** A home with the kind's own `profile` and variables. A link to the user's file takes the place of one of ours. */
export const make = (
  places: Places,
  access: Access,
  profile: ReadonlyArray<Entry>,
  given: Access["env"],
): Home => {
  const links = Object.entries(access.links).map(
    ([path, target]): Entry => ({
      _tag: "Link",
      path: Path.join(places.home, path),
      target,
      credentialFields: access.credentialFields?.[path],
    }),
  )
  const entries: ReadonlyArray<Entry> = [
    ...profile.filter((entry) => !links.some(({ path }) => path === entry.path)),
    ...browsers.map((name) => file(Path.join(places.stubs, name), "#!/bin/sh\nexit 1\n")),
    { _tag: "Folder", path: places.tmp },
    ...links,
  ]
  const env = {
    ...Record.filter(given, Predicate.isString),
    HOME: places.home,
    TMPDIR: places.tmp,
    PATH: [places.stubs, given.PATH || "/usr/local/bin:/usr/bin:/bin"].join(Path.delimiter),
  }
  return { entries, env, cwd: places.workspace, inspect: (found) => inspect(entries, found) }
}
