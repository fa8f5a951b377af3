// The lanes that a user has: the agent CLIs that we know, and those of their configuration.
import { existsSync } from "node:fs"
import type { User } from "../core/Places.js"
import * as Programs from "../lanes/Programs.js"
import * as SignInCommand from "../lanes/SignInCommand.js"

export interface Settings extends SignInCommand.AccountSettings {
  readonly kind?: string | undefined
  readonly bin?: string | undefined
  readonly command?: ReadonlyArray<string> | undefined
  readonly disabled?: boolean | undefined
}

export interface Member {
  readonly name: string
  /** What it is called on a command line. */
  readonly program: string
  /** Its agent CLI, if it is one that we know. */
  readonly cli: Programs.Program | undefined
  /** The command that signs in to its account and no other, unless it has a key of its own. */
  readonly signIn: string | undefined
  /** Whether `preflight` can run it. `exec` and other tools' ledgers take any name. */
  readonly runnable: boolean
  readonly disabled: boolean
}

export type Roster = ReadonlyArray<Member>

/** A program's name without its folder or its extension, on any system. */
export const bareName = (path: string): string =>
  path
    .slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1)
    .replace(/\.(?:exe|cmd|bat|ps1|sh|py|[cm]?[jt]s)$/i, "")

/** What only starts the program that is named after it. */
export const launchers =
  /^(?:env|node(?:js)?|npx|bunx?|deno|tsx|python[\d.]*|py|uvx?|(?:ba|z|da)?sh|pwsh|powershell|cmd)$/i

const memberOf = (name: string, settings: Settings, user?: User): Member => {
  const { kind, bin, command, disabled } = settings
  const cli = Programs.of(kind ?? name)
  const signIn = cli && user ? SignInCommand.ofLane(cli, settings, user, existsSync) : cli?.signIn
  const own = (command ?? [bin ?? ""])
    .map(bareName)
    .find((word) => /^\w[\w.-]*$/.test(word) && !launchers.test(word))
  const runnable = cli !== undefined || kind !== undefined || command !== undefined
  return {
    name,
    program: own ?? cli?.program ?? name,
    cli,
    signIn,
    runnable,
    disabled: disabled === true,
  }
}

export const of = (lanes: Readonly<Record<string, Settings>>, user?: User): Roster => {
  const known = Object.fromEntries(Object.keys(Programs.byKind).map((kind) => [kind, {}]))
  return Object.entries({ ...known, ...lanes }).map(([name, settings]) =>
    memberOf(name, settings, user),
  )
}

export const find = (roster: Roster, name: string): Member =>
  roster.find((member) => member.name === name) ?? memberOf(name, {})

/** The commands whose absence is a lane's fault. */
export const programsOf = (roster: Roster): ReadonlyArray<string> => [
  "lanekeeper",
  ...roster.map(({ program }) => program),
]
