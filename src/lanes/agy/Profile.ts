// The settings and hooks that make agy tool-less, and the words in which they refuse a tool.
import * as Path from "node:path"
import * as Predicate from "effect/Predicate"
import type { Entry } from "../../core/ProcessSpec.js"
import { quote } from "../../core/Sh.js"
import { file } from "../Homes.js"
import type { Layout } from "./Layout.js"

/** Not every version has these actions. One that lacks an action rejects its rule harmlessly. */
export const optionalRules: ReadonlyArray<string> = ["download_url(*)", "unsandboxed(*)"]

const settings = {
  toolPermission: "strict",
  // From version 1.5.7, the default mode edits files and runs commands without asking.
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

const denialReason = "lanekeeper allows no tools"

/** Only agy's exact words count, because a command that ran can fail with "Permission denied". */
const refusal = new RegExp(
  String.raw`^(?:[\w ]{1,60}: ){0,3}(?:tool call denied by pre-tool hook|${denialReason}|Permission denied for \w+\(.*Matches user-configured deny rule)`,
  "is",
)

/** Whether a tool's error, as text or as `{ message }`, is a refusal by our hook or a deny rule. */
export const isRefusal = (error: unknown): boolean => {
  if (Predicate.hasProperty(error, "message")) return isRefusal(error.message)
  return Predicate.isString(error) && refusal.test(error)
}

/** The Stop hook writes this line after each event, because an event's JSON may span lines. */
export const endOfStop = "-- end of stop event --"

/** A hook's stderr goes to agy's log and its input holds the prompt, so its stderr is discarded. */
const hookScript = (record: string, reply: string): string =>
  ["#!/bin/sh", "exec 2>/dev/null", 'PATH="/usr/bin:/bin:$PATH"', record, `${reply}\n`].join("\n")

const replyWith = (decision: object): string => `echo ${quote(JSON.stringify(decision))}\nexit 0`

/** How the Stop hook can end. `probe` checks that agy still answers when the hook is broken. */
export const stopReplies: Readonly<Record<"good" | "broken", string>> = {
  good: replyWith({ decision: "allow" }),
  broken: "echo 'not a decision'\nexit 1",
}

/** The script is run through `sh`, so that it also works where TMPDIR is mounted noexec. */
const hook = (script: string): object => ({
  type: "command",
  command: `/bin/sh ${quote(script)}`,
  timeout: 30,
})

export const entries = (layout: Layout, stopReply: string): ReadonlyArray<Entry> => {
  const stopScript = Path.join(layout.hookScripts, "stop.sh")
  const recordStop = `{ cat; echo; echo ${quote(endOfStop)}; } >>${quote(layout.stops)}`

  const denyScript = Path.join(layout.hookScripts, "deny.sh")
  const recordDenial = `cat >/dev/null; echo denied >>${quote(layout.denials)}`
  const denyReply = replyWith({ decision: "deny", reason: denialReason })

  // No deny rule covers `search_web`, so only the PreToolUse hook stops that tool.
  const hooks = {
    PreToolUse: [{ matcher: "*", hooks: [hook(denyScript)] }],
    Stop: [hook(stopScript)],
  }
  return [
    file(layout.settings, JSON.stringify(settings)),
    file(layout.hooks, JSON.stringify({ lanekeeper: hooks })),
    file(stopScript, hookScript(recordStop, stopReply)),
    file(denyScript, hookScript(recordDenial, denyReply)),
    // agy reads instructions, hooks and MCP servers from each folder up to a repository's root, so
    // the workspace is made such a root.
    { _tag: "Folder", path: Path.join(layout.workspace, ".git") },
  ]
}
