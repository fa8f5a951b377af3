// What a lane says about its CLI's errors. The words join the one table in `Failures`, which says
// what a text means. The forms tell `ErrorLines` which lines of an output are the CLI's own.
// The gate bundles every lane's `Errors.ts`, so those must not import Effect.
import type { JsonObject } from "../core/LooseJson.js"
import type { User } from "../core/Places.js"
import type { Subreason } from "../core/Subreasons.js"
import type { Fault } from "./Fault.js"

/** What a text can mean. `model_quota` is not among them, because `modelLimits` decides that. */
export type Meaning =
  | Exclude<Subreason, "model_quota">
  | "runtime_missing"
  | "spawn_failed"
  | "refused_to_start"
  | "credits_depleted"
  | "account_ineligible"
  | "model_invalid"
  | "auth_required"
  | "quota"
  | "rate_limited"
  | "capacity"
  | "network"
  | "context_too_long"
  | "refused"
  | "truncated"

/** Patterns by their meaning. They match anywhere in an error's text, in any case, on any lane. */
export type Words = Readonly<Partial<Record<Meaning, ReadonlyArray<RegExp>>>>

export interface ErrorFacts {
  /** How the CLI's own messages begin. A line that begins with one, in this case, is the CLI's. */
  readonly messages: Words
  /** Its error codes, its error classes, and any other words that stand inside an error. */
  readonly codes?: Words
  /** The words that show a spent quota to be only one model's. */
  readonly modelLimits?: ReadonlyArray<RegExp>
  readonly forms: Forms
}

/** Every pattern here matches at the start of a line, and none of them names a cause. */
export interface Forms {
  /** Says what a JSON event reports. It gives `undefined` for one that is not this CLI's. */
  readonly readEvent: (event: JsonObject) => ReadonlyArray<Report> | undefined
  /** How it begins an error that holds another's words, such as its server's. */
  readonly openings: ReadonlyArray<RegExp>
  /** How it begins the report of a request that it will try again. */
  readonly retries?: ReadonlyArray<RegExp>
  /**
   * What marks its errors, and some other programs' too. Such a line counts only if this CLI is
   * known to have run, and the command failed.
   */
  readonly label?: RegExp
  /** The indented lines under an error that add to its text. */
  readonly details?: ReadonlyArray<RegExp>
  /** The lines with which it announces a further step of its work. */
  readonly stepHeadings?: ReadonlyArray<RegExp>
  /** The lines under which it prints a tool's output, if nothing marks where that output ends. */
  readonly toolHeadings?: ReadonlyArray<RegExp>
  /** The lines that it prints last, even after an error. */
  readonly closings?: ReadonlyArray<RegExp>
  readonly retryLog?: RetryLog
}

/** The log of a CLI whose plain output does not say what it is retrying. */
export interface RetryLog {
  /** What to add to a command so that it logs its retries, on stderr or in `file`. */
  readonly enable: (
    command: { readonly args: ReadonlyArray<string>; readonly env: User["env"] },
    file: string,
  ) => {
    readonly args?: ReadonlyArray<string>
    readonly env?: User["env"]
    /** The contents of files to write first, by their paths, which are beside `file`. */
    readonly files?: Readonly<Record<string, string>>
  }
  /** Reads a line of the log, without the timestamp that it begins with. */
  readonly read: (message: string) => Retried | undefined
  /** The heading under which the CLI prints a tool's output among these lines. */
  readonly toolHeading?: RegExp
}

/** An error after which the CLI will try again. The first failure is attempt 1. */
export interface Retried {
  readonly error: OwnError
  readonly attempt: number
}

/** An error in the CLI's own words. It must never hold the model's. */
export interface OwnError {
  readonly text: string
  /** The codes that came with the text. They are classified with it, and are not shown. */
  readonly codes?: string | undefined
  /** The reason to use if neither the text nor a code is known. */
  readonly otherwise?: Fault["reason"] | undefined
}

/** An empty response is no fault of a lane, so it has no row and is only the last resort. */
export const errorOfText = (text: string): OwnError => ({
  text,
  otherwise: text.includes("empty response") ? "empty_output" : undefined,
})

/** What one JSON event says about the run. An event that reports nothing shows further work. */
export type Report =
  /** The run has failed. */
  | { readonly kind: "failed"; readonly error: OwnError }
  /** Something failed, and the run may get past it. With `attempt`, the CLI will try again. */
  | { readonly kind: "error"; readonly error: OwnError; readonly attempt?: number | undefined }
  /** The text is the answer so far, or with `more` it is the answer's next piece. */
  | { readonly kind: "said"; readonly text: string; readonly more?: boolean }
  /** The run is complete. */
  | { readonly kind: "finished" }
