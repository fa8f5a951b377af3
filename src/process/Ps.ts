// The process table as `ps` prints it, for systems without `/proc`. Shared with the guardian, so free of Effect.
import { execFileSync } from "node:child_process"
import type { ProcStat } from "../core/ProcStat.js"
import { orUndefined } from "../core/Try.js"
import type { Row } from "./Marker.js"

const ps = (selection: ReadonlyArray<string>, columns: ReadonlyArray<string>) =>
  orUndefined(() =>
    execFileSync("/bin/ps", [...selection, ...columns.flatMap((column) => ["-o", `${column}=`])], {
      env: { LC_ALL: "C", TZ: "UTC" },
      encoding: "latin1",
      stdio: ["ignore", "pipe", "ignore"],
      maxBuffer: 1 << 28,
      timeout: 5000,
    }),
  )

const columns = ["pid", "ppid", "pgid", "uid", "stat", "lstart", "command"]
const row = /^ *(\d+) +(\d+) +(\d+) +(-?\d+) +(\S+) +\w{3} (\w{3} +\d+ [\d:]{8} \d{4}) +(.*)$/gm

/** `withEnvironment` holds each pid, its command, and then its variables. */
export const parse = (listing: string, withEnvironment: string): Array<Row> => {
  const long = new Map(
    Array.from(withEnvironment.matchAll(/^ *(\d+) +(.*)$/gm), ([, pid, text]) => [pid, text]),
  )
  return Array.from(
    listing.matchAll(row),
    ([, pid, parent, group, uid, state = "", started, command = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      // macOS prints no session, so the group stands in for it.
      session: Number(group),
      uid: Number(uid),
      start: Date.parse(`${started} UTC`) / 1000,
      alive: !state.startsWith("Z"),
      // An argument that quotes the marker is not the marker. A hidden environment looks like an empty one.
      environ: long.get(pid)?.startsWith(command)
        ? (long.get(pid) ?? "").slice(command.length).replaceAll(" ", "\0")
        : "",
    }),
  )
}

export const table = (): Array<Row> | undefined => {
  const listing = ps(["axww"], columns)
  const withEnvironment = ps(["axeww"], ["pid", "command"])
  return listing === undefined || withEnvironment === undefined
    ? undefined
    : parse(listing, withEnvironment)
}

export const stat = (pid: number): ProcStat | undefined =>
  parse(ps(["-p", String(pid)], columns) ?? "", "")[0]
