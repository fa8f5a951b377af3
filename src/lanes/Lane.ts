// What the runner needs from a lane. A lane describes and the runner acts, so everything here is
// data or a pure function.
import type * as Duration from "effect/Duration"
import type * as Either from "effect/Either"
import type * as Option from "effect/Option"
import type * as Credential from "../core/Credential.js"
import type { InvalidInput } from "../core/Errors.js"
import type { Host } from "../core/Host.js"
import type { JsonObject } from "../core/LooseJson.js"
import type { Entry, Exit, Line, ProcessSpec } from "../core/ProcessSpec.js"
import type * as Quota from "../core/Quota.js"
import type { LaneSettings } from "../core/Settings.js"
import type { Fault } from "./Fault.js"
import type { QuotaQuery } from "./QuotaQuery.js"
import type { WithTools } from "./WithTools.js"

/** A name that has slots, a cooldown and rows in the ledger. `exec` accepts any name as one. */
export interface Account {
  readonly name: string
  readonly settings: LaneSettings
}

/** One way to get work from a model: an agent CLI with its account. */
export interface Lane extends Account {
  readonly kind: Kind
}

/** How to ask a program for its version, and which versions may run. */
export interface Versions {
  readonly args: ReadonlyArray<string>
  readonly minimum: string
  /** The first version that is known to work in another way, and so may not run. */
  readonly below?: string | undefined
}

/** How to run one agent CLI, and how to read what it prints. */
export interface Kind {
  /** The program's name on PATH. */
  readonly program: string
  /** Without this, only the binary's hash tells builds apart. */
  readonly version?: Versions | undefined
  readonly catalog?: Catalog | undefined
  /**
   * The arguments that list this build's features. They serve a program that refuses to start when
   * its settings name a feature that it lacks.
   */
  readonly features?: { readonly args: ReadonlyArray<string> } | undefined
  /** The optional lane settings that this kind accepts. */
  readonly takes: ReadonlyArray<"base_url" | "command">
  /** Whether the program's output would show a tool that ran. */
  readonly provesToolLess: boolean
  /** Whether the program prints something before it answers, so that a hung start can be seen. */
  readonly showsStartUp: boolean
  /** Whether the program ends itself at the question's timeout. */
  readonly keepsTime: boolean
  /** The size of prompt that every supported version accepts. */
  readonly safePromptBytes: number
  /** Says why this version cannot be given the whole prompt, if it cannot. */
  readonly refuse: (prompt: string, version: string) => Option.Option<InvalidInput>

  readonly tokenFile?: TokenFile | undefined
  /** The paths whose existence the runner checks before it calls `access`. */
  readonly credentialPaths: (site: Site) => ReadonlyArray<string>
  /** The files that the runner reads before it calls `access`. */
  readonly filesToRead?: ((site: Site) => ReadonlyArray<string>) | undefined
  /** Chooses the sign-in that a run will use. */
  readonly access: (site: Site, found: Found) => Access
  readonly isMetered?: IsMetered | undefined
  readonly quota?: QuotaQuery | undefined

  /** Describes the temporary home that the runner creates in the run's `folder`. */
  readonly home: (
    site: Site,
    access: Access,
    folder: string,
    catalog?: string,
    features?: string,
    asked?: Shaping,
  ) => Home
  /** Which system prompts and schemas the program can be given. Any other goes into the prompt. */
  readonly accepts?:
    | {
        readonly system?: (text: string) => boolean
        readonly schema?: (jsonSchema: JsonObject) => boolean
      }
    | undefined
  /** Says how the question is passed to the program. */
  readonly ask: (
    question: Question,
    folder: string,
  ) => Pick<ProcessSpec, "args" | "stdin" | "follow">
  /** Creates the parser for one run's output. */
  readonly parser: (question: Question, folder: string) => OutputParser

  /** Further homes, by name, in which `probe` requires the program to give a whole answer. */
  readonly trials?: Readonly<Record<string, Kind["home"]>> | undefined

  /** Without this, the kind takes no task, and `exec` cannot apply a token file or a server. */
  readonly withTools?: WithTools | undefined
}

/**
 * Whether a sign-in is paid for by use, where that is known. `login` is the text of the stored
 * login, if the sign-in uses that.
 */
export type IsMetered = (access: Access, login: string | undefined) => boolean | undefined

/** How to list the models of a program in which each model's entry grants tools. */
export interface Catalog {
  /** The arguments that list the models that are built into the program. */
  readonly args: ReadonlyArray<string>
  /** Removes the tools from such a list. It gives `None` for a list that it cannot read. */
  readonly disarm: (listed: string) => Option.Option<string>
  /**
   * The arguments that list the account's own models. The program writes the file `expectedFile` in
   * its home only if the list really came from the server.
   */
  readonly ofAccount?:
    | { readonly args: ReadonlyArray<string>; readonly expectedFile: string }
    | undefined
}

/** The file in which a program stores its login. */
export interface TokenFile {
  readonly path: (site: Site) => string
  /** Whether the text holds a lasting credential. It gives `None` for a text it cannot read. */
  readonly holdsCredential: (text: string) => Option.Option<boolean>
  /**
   * When the file's access token expires, in epoch milliseconds. A kind provides this if its
   * refresh tokens work only once. `access` says which login is meant, if the file has several.
   */
  readonly expiresAt?: ((text: string, access: Access) => Option.Option<number>) | undefined
}

/** The machine that a lane runs on, and the lane's settings. */
export interface Site {
  readonly host: Host["Type"]
  readonly settings: LaneSettings
}

/** What the runner found on disk for `Kind.access`. */
export interface Found {
  /** Those of the kind's `credentialPaths` and `filesToRead` that exist. */
  readonly present: ReadonlySet<string>
  /** The contents of those `filesToRead` that are ordinary text files, by path. */
  readonly texts?: ReadonlyMap<string, string>
  /** The token file is not a link, it and its folder are writable, and its disk is not full. */
  readonly canReplaceTokenFile?: boolean
  /** The lane's settings name a token file, and that file holds a credential. */
  readonly ownCredential: boolean
}

/** How a run in a temporary home reaches the user's sign-in. */
export interface Access {
  readonly store: "environment" | "token_file" | "keyring" | "keychain" | "none"
  /** The variable or file that holds the credential, if one does. */
  readonly source?: string | undefined
  /** The user's files, by the path in the temporary home that links to each. */
  readonly links: Readonly<Record<string, string>>
  /** The JSON fields that hold a linked file's credential, by the file's path in `links`. */
  readonly credentialFields?: Readonly<Record<string, Credential.Fields | undefined>> | undefined
  /** The variables to set. A value of `undefined` removes the variable. */
  readonly env: Readonly<Record<string, string | undefined>>
  /** What to tell a person who has to sign in, and what they should run. */
  readonly signIn: { readonly advice: string; readonly command?: string | undefined }
  /** The program's own settings that this sign-in needs in the temporary home's settings file. */
  readonly settings?: Readonly<Record<string, string>> | undefined
  /** This is set if the lane must not be launched. */
  readonly refusal?: Refusal | undefined
}

/** Why a run cannot be given the account that the user's own CLI uses. */
export interface Refusal {
  readonly reason: "auth_required" | "sign_in_unsupported" | "metered_billing" | "model_invalid"
  /** The guidance names the setting, and never quotes its value. */
  readonly guidance: string
  readonly command?: string | undefined
}

/** The files, variables and working folder of one run. */
export interface Home extends Pick<ProcessSpec, "env" | "cwd"> {
  readonly entries: ReadonlyArray<Entry>
  /** Says what is wrong with the isolation, given what is on disk just before the launch. */
  readonly inspect: (found: ReadonlyArray<Entry>) => Option.Option<string>
}

/** What shapes an answer besides its prompt. A kind is given only what it `accepts`. */
export interface Shaping {
  /** It takes the place of the program's own system prompt. */
  readonly system?: string | undefined
  /** The work is simple, so the model should reason little, if the program has such a setting. */
  readonly effort?: "low" | undefined
  /** The JSON Schema for the program's own mode of structured output. */
  readonly schema?: JsonObject | undefined
}

/** One prompt, with all that a kind needs in order to pass it on. */
export interface Question extends Shaping {
  readonly prompt: string
  /** The version of the lane's program. */
  readonly version: string
  readonly model: string | undefined
  /** The time limit that the program is asked to enforce itself. */
  readonly timeout: Duration.Duration
  readonly site: Site
  readonly store: Access["store"]
  /** The stored login's access token has expired, so the program has to refresh it first. */
  readonly needsRefresh?: boolean
  /** When the question is asked, in epoch milliseconds. */
  readonly now: number
}

/** An immutable parser of a run's output. `feed` returns a parser that has also seen that line. */
export interface LineParser<Self> {
  readonly feed: (line: Line) => Self
  readonly runState: RunState
}

/** A parser that can also decide, once the run is over, whether the run gave an answer. */
export interface OutputParser extends LineParser<OutputParser> {
  /** The files that the runner reads for `judge`. The run's own output may decide which. */
  readonly filesToRead: () => ReadonlyArray<string>
  /** `exit` is undefined if we ended the program. `files` lacks any file that was unreadable. */
  readonly judge: (
    exit: Exit | undefined,
    files: ReadonlyMap<string, string>,
  ) => Either.Either<Answer, Fault>
  /** The program's last error lines, which are not yet redacted. */
  readonly errorOutput: string
}

/** What the output has shown so far. The runner decides from this when to end a run. */
export interface RunState {
  /** The program has got past its start-up. */
  readonly alive: boolean
  /** What the output says about the sign-in. */
  readonly marker: "none" | "success" | "required"
  /** This is set once the run can no longer succeed. */
  readonly fault: Fault | undefined
  /**
   * A fault that a later line may still withdraw. It becomes final when the program exits, or when
   * it has stood for the duration `countsAfter`.
   */
  readonly provisionalFault:
    | { readonly fault: Fault; readonly countsAfter: Duration.DurationInput }
    | undefined
  /** A failure that the program is retrying. Each further failure gives a new object. */
  readonly retry?: Retry | undefined
  /** The program has written all that `judge` needs, whether or not it goes on to exit. */
  readonly finished: boolean
  /** The model that the program says it uses. */
  readonly model?: string | undefined
  /** What the server said of the account's quota with its latest response. */
  readonly quota?: Quota.Reading | undefined
}

/** The state of a program that reports nothing about itself, and so counts as alive at once. */
export const initialRunState: RunState = {
  alive: true,
  marker: "none",
  fault: undefined,
  provisionalFault: undefined,
  finished: false,
}

export interface Retry {
  readonly fault: Fault
  /** How long the program waits before its next try, if that is known. */
  readonly pauseMillis: number | undefined
  /** A try that succeeds prints nothing until the model has finished thinking. */
  readonly mendsSilently: boolean
}

export interface Answer {
  readonly text: string
  readonly toolCallsDenied: number
  readonly usage: Usage | undefined
}

export interface Usage {
  /** These include the cached ones. */
  readonly input_tokens: number
  readonly output_tokens: number
  /** The input tokens that the server read from its cache. It is absent if there were none. */
  readonly cached_tokens?: number
  /** The cost in the CLI's own reckoning, if it gives one. */
  readonly cost_usd?: number
}

/** The optional parts of a `Usage`, without those that a program left out or gave as 0. */
export const usageExtras = (
  cached_tokens: number | undefined,
  cost_usd?: number,
): Pick<Usage, "cached_tokens" | "cost_usd"> => ({
  ...(cached_tokens ? { cached_tokens } : {}),
  ...(cost_usd ? { cost_usd } : {}),
})

/** The sum of two usages, either of which may be unknown. */
export const addUsage = (a: Usage | undefined, b: Usage | undefined): Usage | undefined => {
  if (a === undefined || b === undefined) return a ?? b
  const sumOf = (key: keyof Usage) => (a[key] ?? 0) + (b[key] ?? 0)
  return {
    input_tokens: sumOf("input_tokens"),
    output_tokens: sumOf("output_tokens"),
    ...usageExtras(sumOf("cached_tokens"), Number(sumOf("cost_usd").toFixed(6))),
  }
}
