// What we know about each built-in kind without loading it: how a person repairs its CLI, and how
// that CLI words its errors. The gate bundles this file, so it must not import Effect.

import * as BuiltIn from "./BuiltIn.js"
import type { ErrorFacts } from "./ErrorFacts.js"
import type { Account, Kind } from "./Lane.js"

/** What the `Facts.ts` in a lane's folder exports. */
export interface Facts {
  /** Messages list the kinds by this number, from the lowest. */
  readonly listOrder: number
  /** Imports the rest of the lane. The gate's bundle leaves that import out. */
  readonly load: () => Promise<Kind>
  /** The kind's agent CLI. A kind that runs any program of the user's has none. */
  readonly cli?: Program
  /** How that CLI words and marks its errors, for `run`, `exec`, `health` and the gate. */
  readonly errors?: ErrorFacts
}

/** An agent CLI, and how a person installs it and signs in to it. */
export interface Program {
  /** The program's name on PATH. */
  readonly program: string
  /** What a person runs in their own terminal to sign in to their usual account. */
  readonly signIn: string
  readonly relocation: Relocation
  /** The variables that can hold a key, in the program's order of preference. */
  readonly keys: ReadonlyArray<string>
  /** Those of the `keys` that hold a subscription's token, and so are not paid for by use. */
  readonly subscriptionKeys?: ReadonlyArray<string>
  /** The variables that make it use a cloud account, in the order in which it checks them. */
  readonly cloudSwitches?: ReadonlyArray<string>
  /** The subcommands that give the model a prompt. No other subcommand asks the model anything. */
  readonly promptCommands?: ReadonlyArray<string>
  /** The command that installs or upgrades it, if one command works on every system. */
  readonly install?: string
}

/** How to make a CLI store its login somewhere else. */
export interface Relocation {
  /** The variable that names a folder. */
  readonly variable: string
  /** The path of the login under that folder. */
  readonly file: string
  /** More words to put before the command, such as a variable that turns the keyring off. */
  readonly prefix?: string
}

// A module lists its exports alphabetically, so their order has to come from the facts.
const entries: ReadonlyArray<readonly [string, Facts]> = Object.entries(BuiltIn).sort(
  ([, first], [, second]) => first.listOrder - second.listOrder,
)

/** The facts of every built-in kind, by the kind's name. */
export const factsByKind: Readonly<Record<string, Facts>> = Object.fromEntries(entries)

/** The names of the built-in kinds, in the order in which messages list them. */
export const kindNames: ReadonlyArray<string> = Object.keys(factsByKind)

export const allFacts: ReadonlyArray<Facts> = Object.values(factsByKind)

/** The agent CLIs, by the name of their kind. */
export const byKind: Readonly<Record<string, Program>> = Object.fromEntries(
  entries.flatMap(([name, { cli }]) => (cli === undefined ? [] : [[name, cli]])),
)

export const all: ReadonlyArray<Program> = Object.values(byKind)

/** The names on PATH of all the agent CLIs. */
export const names: ReadonlyArray<string> = all.map(({ program }) => program)

/** The agent CLI of a built-in kind. */
export const forKind = (kind: string): Program | undefined =>
  Object.hasOwn(byKind, kind) ? byKind[kind] : undefined

/** The agent CLI that speaks for a lane. Without a `kind`, the lane's name is its kind. */
export const forLane = ({ name, settings }: Account): Program | undefined =>
  forKind(settings.kind ?? name)

/** The agent CLI with this name on PATH. */
export const forProgram = (name: string): Program | undefined =>
  all.find(({ program }) => program === name)

/** Whether a variable's value turns one of the `cloudSwitches` on. */
export const isOn = (value: string | undefined): boolean =>
  /^(?:1|true|yes|on)$/i.test(value?.trim() ?? "")
