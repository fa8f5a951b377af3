// What a kind says about work with tools, which runs in the caller's folder and on the user's own
// settings. `exec` needs only the account. `delegate` also needs to start a task and to follow it.
import * as Data from "effect/Data"
import type * as Either from "effect/Either"
import type { Line, ProcessSpec } from "../core/ProcessSpec.js"
import type { Access, Found, OutputParser, Question, Refusal, Site } from "./Lane.js"

export interface WithTools {
  /** The files that the runner reads before it calls `account`, besides the kind's own. */
  readonly filesToRead?: (site: Site) => ReadonlyArray<string>
  /** Says how the program comes to use `access` in place of the user's own sign-in. */
  readonly account: (
    site: Site,
    access: Access,
    found: Found,
  ) => Either.Either<AccountSetup, Refusal>
  /** The oldest version that takes a task, if that is newer than the kind's own minimum. */
  readonly minimumVersion?: string
  /** `folder` is the run's temporary folder. */
  readonly ask: (task: Task, folder: string) => TaskCommand
  /** Creates a parser that finds the errors and the answer, and objects to no tool. */
  readonly parser: (task: Task) => OutputParser
  readonly readWork: (line: Line) => ReadonlyArray<Work>
}

/** The changes to the user's environment that give a program a lane's account. */
export interface AccountSetup {
  /** A value of `undefined` removes the variable. */
  readonly env: Access["env"]
  readonly overlay?: Overlay | undefined
}

/**
 * A folder that looks like one of the user's, apart from a few files. It serves where no
 * variable can name a credential's file or a server. The paths here are relative to it.
 */
export interface Overlay {
  /** The variable that is set to the folder. */
  readonly variable: string
  /** The user's folder. Each of its other entries is reached through a symbolic link. */
  readonly base?: string | undefined
  /** The contents of the files that take the place of the user's. */
  readonly files?: Readonly<Record<string, string>>
  /** The lane's own credential, which is linked in place of the user's. */
  readonly login?: { readonly path: string; readonly target: string } | undefined
  /**
   * The folder is temporary unless this is given. What a program adds to a lasting one stays there,
   * so its `sharedFolders` are made in the user's folder first.
   */
  readonly lasting?: { readonly sharedFolders: ReadonlyArray<string> }
}

/** What the agent may do. Each kind maps these to its program's own permission modes. */
export const allowLevels = ["read", "edit", "all"] as const
export type Allow = (typeof allowLevels)[number]

export interface Task extends Question {
  readonly allow: Allow
  /** The session to continue. Without it, the program starts a new one. */
  readonly session: string | undefined
}

export interface TaskCommand extends Pick<ProcessSpec, "args" | "stdin" | "follow"> {
  /** The variables to set or remove, on top of the user's and the lane's. */
  readonly env?: Access["env"]
  /** The contents of files to write first, by their paths in the run's folder. */
  readonly files?: Readonly<Record<string, string>>
}

/** What a line of output says about the agent's work. Several lines may report one call. */
export type Work = Data.TaggedEnum<{
  Session: { readonly id: string }
  /** `subject` is the command or the path that the call is about. */
  ToolCalled: { readonly id: string; readonly tool: string; readonly subject: string }
  /**
   * The program's permissions refused something. `id` is that of a call which therefore did not
   * run. `edits` means that it would have changed a file, and `hasRun` that it was stopped halfway.
   */
  ToolDenied: {
    readonly id?: string | undefined
    readonly tool: string
    readonly edits: boolean
    readonly hasRun?: boolean
  }
}>
export const Work = Data.taggedEnum<Work>()
