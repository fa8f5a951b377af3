// The files that make agy tool-less, and the check that they are whole.
import * as Path from "node:path"
import * as Arr from "effect/Array"
import type * as Option from "effect/Option"
import type { Entry } from "../../core/Launch.js"
import type { Layout } from "./Layout.js"

/** Not every version has these actions, and one that lacks an action rejects its rule harmlessly. */
export const optionalRules = ["download_url(*)", "unsandboxed(*)"]

const settings = {
  toolPermission: "strict",
  // From 1.5.7 the default mode edits and runs commands unasked.
  agentMode: "",
  allowNonWorkspaceAccess: false,
  useG1Credits: false,
  permissions: {
    allow: [],
    ask: [],
    deny: ["command(*)", "read_file(*)", "write_file(*)", "read_url(*)", "execute_url(*)", "mcp(*)", ...optionalRules],
  },
}

export const denialReason = "lanekeeper allows no tools"

/** The line that the Stop hook writes after each event, whose JSON may span lines. */
export const endOfStop = "-- end of stop event --"

const quote = (word: string) => `'${word.replaceAll("'", String.raw`'\''`)}'`

// A hook's stderr goes to agy's log and its input holds the prompt, so neither hook may print there.
const script = (record: string, reply: object) =>
  [
    "#!/bin/sh",
    "exec 2>/dev/null",
    'PATH="/usr/bin:/bin:$PATH"',
    record,
    `echo ${quote(JSON.stringify(reply))}`,
    "exit 0\n",
  ].join("\n")

const browsers = ["open", "xdg-open", "wslview", "x-www-browser", "www-browser", "sensible-browser"]

const file = (path: string, content: string): Entry => ({ _tag: "File", path, content })

export const entries = (layout: Layout): ReadonlyArray<Entry> => {
  const stop = Path.join(layout.hookScripts, "stop.sh")
  const deny = Path.join(layout.hookScripts, "deny.sh")
  // Through `sh`, so that the hooks also run where TMPDIR is mounted noexec.
  const hook = (path: string) => ({ type: "command", command: `/bin/sh ${quote(path)}`, timeout: 30 })
  // No settings rule covers `search_web`; only the PreToolUse hook stops it.
  const hooks = { lanekeeper: { PreToolUse: [{ matcher: "*", hooks: [hook(deny)] }], Stop: [hook(stop)] } }
  return [
    file(layout.settings, JSON.stringify(settings)),
    file(layout.hooks, JSON.stringify(hooks)),
    file(stop, script(`{ cat; echo; echo ${quote(endOfStop)}; } >>${quote(layout.stops)}`, { decision: "allow" })),
    file(
      deny,
      script(`cat >/dev/null; echo denied >>${quote(layout.denials)}`, { decision: "deny", reason: denialReason }),
    ),
    ...browsers.map((name) => file(Path.join(layout.stubs, name), "#!/bin/sh\nexit 1\n")),
    { _tag: "Folder", path: layout.tmp },
    // agy reads instructions, hooks and MCP servers from each folder up to a repository's root. This is that root.
    { _tag: "Folder", path: Path.join(layout.workspace, ".git") },
  ]
}

const body = (entry: Entry) => (entry._tag === "File" ? entry.content : entry._tag === "Link" ? entry.target : "")

const same = (self: Entry) => (that: Entry) =>
  self._tag === that._tag && self.path === that.path && body(self) === body(that)

/**
 * What is wrong with the folder as `found`. Servers can be declared in several files, in plugins and in agents,
 * and permissions are merged from yet others, so nothing may be there but what we meant to write.
 */
export const inspect = (meant: ReadonlyArray<Entry>, found: ReadonlyArray<Entry>): Option.Option<string> => {
  const strays = found.filter((entry) => !meant.some(same(entry)))
  const missing = meant.filter((entry) => entry._tag !== "Folder" && !found.some(same(entry)))
  const servers = strays.filter((entry) => /mcp_?servers/i.test(body(entry)))
  return Arr.head([
    ...servers.map(({ path }) => `${path} declares MCP servers`),
    ...missing.map(({ path }) => `${path} is missing or altered`),
    ...strays.map(({ path }) => `${path} is not part of it`),
  ])
}
