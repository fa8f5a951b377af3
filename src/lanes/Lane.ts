// A lane describes; the runner acts. Everything here is data or a pure function.
import type * as Duration from "effect/Duration"
import type * as Either from "effect/Either"
import type * as Option from "effect/Option"
import type { LaneSettings } from "../core/Config.js"
import type * as Credential from "../core/Credential.js"
import type { InvalidInput } from "../core/Errors.js"
import type { Host } from "../core/Host.js"
import type { Entry, Exit, Launch, Line } from "../core/Launch.js"
import type { Fault } from "./Fault.js"

/** What has slots, a cooldown and rows in the ledger. `exec` takes any name for one. */
export interface Account {
  readonly name: string
  readonly settings: LaneSettings
}

/** One way to get work from a model: an agent CLI with its account. */
export interface Lane extends Account {
  readonly kind: Kind
}

/** What one agent CLI needs and says. */
export interface Kind {
  /** Its name on PATH. */
  readonly program: string
  /** How to ask for its version, and the oldest that may run. Without it, only the hash tells builds apart. */
  readonly version?: { readonly args: ReadonlyArray<string>; readonly minimum: string } | undefined
  readonly catalog?: Catalog | undefined
  /** How to list the features that this build has, for a program that stops at a name which it does not know. */
  readonly features?: { readonly args: ReadonlyArray<string> } | undefined
  /** The settings that only some kinds have a use for. */
  readonly takes: ReadonlyArray<"base_url" | "command">
  /** Whether its records would show a tool that ran. */
  readonly provesToolLess: boolean
  /** It gives a sign of life before it answers. */
  readonly showsStartUp: boolean
  /** It ends itself at the question's timeout. */
  readonly keepsTime: boolean
  /** The size of prompt that every supported version takes. */
  readonly safePromptBytes: number
  /** Why this version cannot be given this prompt whole, if it cannot. */
  readonly refuse: (prompt: string, version: string) => Option.Option<InvalidInput>

  readonly tokenFile?: TokenFile | undefined
  /** The paths whose presence decides `access`. */
  readonly credentialPaths: (site: Site) => ReadonlyArray<string>
  /** The files whose texts decide it. */
  readonly filesToRead?: ((site: Site) => ReadonlyArray<string>) | undefined
  readonly access: (site: Site, found: Found) => Access

  readonly home: (
    site: Site,
    access: Access,
    folder: string,
    catalog?: string,
    features?: string,
  ) => Home
  readonly ask: (question: Question, folder: string) => Pick<Launch, "args" | "stdin" | "follow">
  readonly parser: (question: Question, folder: string) => OutputParser

  /** For `probe`, by name: further homes in which the program must still give a whole answer. */
  readonly trials?: Readonly<Record<string, Kind["home"]>> | undefined
}

export interface Catalog {
  /** Lists the models that are built into the program. */
  readonly args: ReadonlyArray<string>
  /** Such a list with the models' tools taken out. `None` when it makes no sense. */
  readonly disarm: (listed: string) => Option.Option<string>
  /** Lists the account's own models. It leaves the file at `proof`, from its home, only if the server sent them. */
  readonly ofAccount?: { readonly args: ReadonlyArray<string>; readonly proof: string } | undefined
}

export interface TokenFile {
  readonly path: (site: Site) => string
  /** Whether its text holds a lasting credential. `None` when it makes no sense. */
  readonly holdsCredential: (text: string) => Option.Option<boolean>
  /** When the access token in it expires, in epoch milliseconds. It is given where a refresh token works only once. */
  readonly expiresAt?: ((text: string) => Option.Option<number>) | undefined
}

export interface Site {
  readonly host: Host["Type"]
  readonly settings: LaneSettings
}

export interface Found {
  /** The landmarks and the files to read that exist. */
  readonly present: ReadonlySet<string>
  /** The files to read that are ordinary files of text, by their paths. */
  readonly texts?: ReadonlyMap<string, string>
  /** The token file is no link, both it and its folder can be written, and its disk is not full. */
  readonly canReplaceTokenFile?: boolean
  /** The lane's settings name a token file, and it holds a credential. */
  readonly ownCredential: boolean
}

/** How a run in a temporary home reaches the user's sign-in. */
export interface Access {
  readonly store: "environment" | "token_file" | "keyring" | "keychain" | "none"
  /** The variable or file that holds the credential, where it is one of those. */
  readonly source?: string | undefined
  /** Paths in the temporary home, and the user's files that they link to. */
  readonly links: Readonly<Record<string, string>>
  /** Where a linked file keeps its credential, by its path in `links`. */
  readonly credentialFields?: Readonly<Record<string, Credential.Fields | undefined>> | undefined
  /** `undefined` takes a variable away. */
  readonly env: Readonly<Record<string, string | undefined>>
  /** What to tell a person who has to sign in, and what they should run. */
  readonly signIn: { readonly advice: string; readonly command?: string | undefined }
  /** The program's own settings that belong to this sign-in, for the settings file in its home. */
  readonly settings?: Readonly<Record<string, string>> | undefined
  /** With this the lane must not be launched, because it would not use the account that the user's own CLI does. */
  readonly refusal?: Refusal | undefined
}

export interface Refusal {
  readonly reason: "auth_required" | "sign_in_unsupported"
  /** It names the setting, and never quotes its value. */
  readonly guidance: string
  readonly command?: string | undefined
}

export interface Home extends Pick<Launch, "env" | "cwd"> {
  readonly entries: ReadonlyArray<Entry>
  /** What is wrong with the isolation, given what is really on disk just before the launch. */
  readonly inspect: (found: ReadonlyArray<Entry>) => Option.Option<string>
}

export interface Question {
  readonly prompt: string
  readonly version: string
  readonly model: string | undefined
  /** The limit that the program is asked to keep itself. */
  readonly timeout: Duration.Duration
  readonly site: Site
  readonly store: Access["store"]
  /** The stored login's access token has expired, so the program has to refresh it first. */
  readonly needsRefresh?: boolean
  /** When it is asked, in epoch milliseconds. */
  readonly now: number
}

/** What a run has shown so far. Hearing a line gives a new value. */
export interface LineParser<Self> {
  readonly feed: (line: Line) => Self
  readonly runState: RunState
}

export interface OutputParser extends LineParser<OutputParser> {
  /** The files that `judge` needs, which the run's own records name. */
  readonly filesToRead: () => ReadonlyArray<string>
  /** `exit` is absent when we ended the program. A file that could not be read is absent from `files`. */
  readonly judge: (
    exit: Exit | undefined,
    files: ReadonlyMap<string, string>,
  ) => Either.Either<Answer, Fault>
  /** Its last words of complaint, not yet redacted. */
  readonly errorOutput: string
}

export interface RunState {
  /** It has got past its start-up. */
  readonly alive: boolean
  readonly marker: "none" | "success" | "required"
  /** The run cannot succeed any more. */
  readonly fault: Fault | undefined
  /** A fault that a later line may still take back. It counts at exit, or when `patience` runs out. */
  readonly provisionalFault:
    | { readonly fault: Fault; readonly patience: Duration.DurationInput }
    | undefined
  /** A failure that the program is retrying. Each further failure gives a new value. */
  readonly retry?: Retry | undefined
  /** All that the judge needs has been written, whether or not the program exits. */
  readonly finished: boolean
}

/** Those of a program that shows nothing of itself. */
export const initialRunState: RunState = {
  alive: true,
  marker: "none",
  fault: undefined,
  provisionalFault: undefined,
  finished: false,
}

export interface Retry {
  readonly fault: Fault
  /** How long it waits before its next try, where that is known. */
  readonly pauseMillis: number | undefined
  /** A try that gets through shows nothing until the model has done thinking. */
  readonly mendsSilently: boolean
}

export interface Answer {
  readonly text: string
  readonly toolCallsDenied: number
  readonly usage: Usage | undefined
}

export interface Usage {
  readonly input_tokens: number
  readonly output_tokens: number
}
