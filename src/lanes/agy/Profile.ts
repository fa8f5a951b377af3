// The files that make agy tool-less.
import * as Path from "node:path"
import type { Entry } from "../../core/Launch.js"
import { quote } from "../../core/Sh.js"
import { file } from "../Homes.js"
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
    deny: [
      "command(*)",
      "read_file(*)",
      "write_file(*)",
      "read_url(*)",
      "execute_url(*)",
      "mcp(*)",
      ...optionalRules,
    ],
  },
}

export const denialReason = "lanekeeper allows no tools"

/** The line that the Stop hook writes after each event, whose JSON may span lines. */
export const endOfStop = "-- end of stop event --"

// A hook's stderr goes to agy's log and its input holds the prompt, so neither hook may print there.
const script = (record: string, reply: string) =>
  ["#!/bin/sh", "exec 2>/dev/null", 'PATH="/usr/bin:/bin:$PATH"', record, `${reply}\n`].join("\n")

const replyWith = (decision: object) => `echo ${quote(JSON.stringify(decision))}\nexit 0`

export const stopReplies = {
  good: replyWith({ decision: "allow" }),
  broken: "echo 'not a decision'\nexit 1",
}

export const entries = (layout: Layout, stopReply: string): ReadonlyArray<Entry> => {
  const stop = Path.join(layout.hookScripts, "stop.sh")
  const deny = Path.join(layout.hookScripts, "deny.sh")
  // Through `sh`, so that the hooks also run where TMPDIR is mounted noexec.
  const hook = (path: string) => ({
    type: "command",
    command: `/bin/sh ${quote(path)}`,
    timeout: 30,
  })
  // No settings rule covers `search_web`; only the PreToolUse hook stops it.
  const hooks = {
    lanekeeper: { PreToolUse: [{ matcher: "*", hooks: [hook(deny)] }], Stop: [hook(stop)] },
  }
  return [
    file(layout.settings, JSON.stringify(settings)),
    file(layout.hooks, JSON.stringify(hooks)),
    file(
      stop,
      script(`{ cat; echo; echo ${quote(endOfStop)}; } >>${quote(layout.stops)}`, stopReply),
    ),
    file(
      deny,
      script(
        `cat >/dev/null; echo denied >>${quote(layout.denials)}`,
        replyWith({ decision: "deny", reason: denialReason }),
      ),
    ),
    // agy reads instructions, hooks and MCP servers from each folder up to a repository's root. This is that root.
    { _tag: "Folder", path: Path.join(layout.workspace, ".git") },
  ]
}
