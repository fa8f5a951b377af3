// The lanes that a user has: one for each agent CLI that we know, and those in their configuration.
// This holds what `health` and the gate need to recognise a lane and to word its repair steps.
import { existsSync } from "node:fs"
import type { User } from "../core/Places.js"
import * as Programs from "../lanes/Programs.js"
import * as SignInCommand from "../lanes/SignInCommand.js"

/** The part of a lane's configuration that is read here. */
export interface LaneSettings extends SignInCommand.AccountSettings {
  readonly kind?: string | undefined
  readonly bin?: string | undefined
  readonly command?: ReadonlyArray<string> | undefined
  readonly disabled?: boolean | undefined
}

export interface KnownLane {
  readonly name: string
  /** The name of its program on a command line. */
  readonly program: string
  /** Its agent CLI, if that is one that we know. */
  readonly cli: Programs.Program | undefined
  /** The command that signs in to this lane's account. A lane with a key of its own has none. */
  readonly signIn: string | undefined
  /** Whether `preflight` can run it. `exec` and other tools' ledgers accept any name as a lane. */
  readonly runnable: boolean
  readonly disabled: boolean
}

export type KnownLanes = ReadonlyArray<KnownLane>

/** A program's name without its folder or its extension, for a path of any system. */
export const programName = (path: string): string => {
  const lastSeparator = Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\"))
  const file = path.slice(lastSeparator + 1)
  return file.replace(/\.(?:exe|cmd|bat|ps1|sh|py|[cm]?[jt]s)$/i, "")
}

const launchers =
  /^(?:env|node(?:js)?|npx|bunx?|deno|tsx|python[\d.]*|py|uvx?|(?:ba|z|da)?sh|pwsh|powershell|cmd)$/i

/** Whether a program, such as `node` or `env`, only starts the program that is named after it. */
export const isLauncher = (program: string): boolean => launchers.test(program)

const configuredProgram = ({ command, bin }: LaneSettings): string | undefined => {
  const names = (command ?? [bin ?? ""]).map(programName)
  return names.find((name) => /^\w[\w.-]*$/.test(name) && !isLauncher(name))
}

const describeLane = (name: string, settings: LaneSettings, user?: User): KnownLane => {
  const { kind, command, disabled } = settings
  const cli = Programs.forKind(kind ?? name)
  return {
    name,
    program: configuredProgram(settings) ?? cli?.program ?? name,
    cli,
    signIn: cli && user ? SignInCommand.forLane(cli, settings, user, existsSync) : cli?.signIn,
    runnable: cli !== undefined || kind !== undefined || command !== undefined,
    disabled: disabled === true,
  }
}

/** Without `user`, each lane gets its CLI's plain sign-in command. */
export const fromConfig = (
  configured: Readonly<Record<string, LaneSettings>>,
  user?: User,
): KnownLanes => {
  const builtIn = Object.fromEntries(Object.keys(Programs.byKind).map((kind) => [kind, {}]))
  const all = Object.entries({ ...builtIn, ...configured })
  return all.map(([name, settings]) => describeLane(name, settings, user))
}

/**
 * Names ignore case, unless two lanes differ in nothing else. The configured lanes stand last in
 * the list, and are preferred then.
 */
const find = (lanes: KnownLanes, name: string): KnownLane | undefined => {
  const lowerCase = name.toLowerCase()
  return (
    lanes.find((lane) => lane.name === name) ??
    lanes.findLast((lane) => lane.name.toLowerCase() === lowerCase)
  )
}

/** A ledger may name any lane, so a name that is not in the list gets a lane with no settings. */
export const get = (lanes: KnownLanes, name: string): KnownLane =>
  find(lanes, name) ?? describeLane(name, {})

/** The one name for all the spellings of a lane's name. */
export const keyOf = (lanes: KnownLanes, name: string): string =>
  find(lanes, name)?.name ?? name.toLowerCase()

/** The programs whose absence is a lane's fault. */
export const programs = (lanes: KnownLanes): ReadonlyArray<string> => [
  "lanekeeper",
  ...lanes.map((lane) => lane.program),
]
