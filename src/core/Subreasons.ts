// A subreason says more exactly what went wrong, where that changes what a person should do. Each
// has its own guidance and repair steps. The gate bundles this file, so it must not import Effect.
import type * as Reasons from "./Reasons.js"

interface Meaning {
  readonly reason: Reasons.ReportableKey
  /** It stands in place of the reason's title. */
  readonly title: string
}

export const table = {
  key_leaked: { reason: "auth_required", title: "Its key was reported as leaked" },

  access_denied: { reason: "account_ineligible", title: "Its server denies it access" },
  account_disabled: {
    reason: "account_ineligible",
    title: "Its organisation or plan is disabled",
  },

  spend_cap: { reason: "credits_depleted", title: "Its spending limit is reached" },
  no_allowance: { reason: "model_invalid", title: "Its plan has no quota for the model" },
  model_quota: { reason: "quota", title: "The quota of one of its models is spent" },
  cli_too_old: { reason: "model_invalid", title: "Its program is too old for the model" },

  version_refused: { reason: "refused_to_start", title: "Its version is not accepted" },
  as_root: { reason: "refused_to_start", title: "Its program refuses to run as root" },
  untrusted_folder: { reason: "refused_to_start", title: "Its program does not trust the folder" },
  managed_settings: {
    reason: "refused_to_start",
    title: "An administrator's settings keep its program from starting",
  },

  proxy_refused: { reason: "network", title: "Its proxy turns it away" },
  tls_failed: { reason: "network", title: "It cannot make a secure connection" },

  wsl_missing: { reason: "runtime_missing", title: "Its WSL distribution is missing" },
} as const satisfies Record<string, Meaning>

export type Subreason = keyof typeof table

export const isSubreason = (word: string): word is Subreason => Object.hasOwn(table, word)

export const all: ReadonlyArray<Subreason> = Object.keys(table).filter(isSubreason)
