// The one way in which a child's own words reach a result or the ledger.
import * as Effect from "effect/Effect"
import type { Launch } from "../core/Launch.js"
import * as Redact from "../core/Redact.js"
import * as Secrets from "../core/Secrets.js"
import type { Site } from "../lanes/Lane.js"
import * as Variables from "../lanes/Variables.js"
import type { GuardedRun } from "../process/Guardian.js"

/** The end of what a child printed, without what it was given, and without the further secrets in `more`. */
export type Quote = (printed: string, more?: ReadonlyArray<string>) => string

export interface QuotingCell extends GuardedRun {
  readonly quote: Quote
}

type Given = Pick<Launch, "env" | "args" | "stdin">

const maxQuoted = 200

const secretsOf = ({ env, args, stdin }: Given): ReadonlyArray<string> => [
  ...Secrets.ofEnvironment(env),
  ...Secrets.ofArguments(args),
  stdin,
]

/** The same cell, which notes what its child is really given, so that no list of secrets has to be kept by hand. */
export const around = (guarded: GuardedRun, site: Site): QuotingCell => {
  // A lane's own variables are there to carry its credentials, so we do not guess which of them are harmless.
  const configured = Object.values(Variables.configured(site))
  const given: Array<Given> = []
  const note = (command: Given) => Effect.sync(() => given.push(command))
  return {
    ...guarded,
    launch: (launch) => Effect.zipRight(note(launch), guarded.launch(launch)),
    start: (command) => Effect.zipRight(note(command), guarded.start(command)),
    quote: (printed, more = []) =>
      Redact.text(printed, [...configured, ...given.flatMap(secretsOf), ...more]).slice(-maxQuoted),
  }
}
