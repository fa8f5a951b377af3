// The types in which a lane describes a launch, and which `process/` carries out.
import type * as Credential from "./Credential.js"

/** Something in a run's temporary folder. `path` is absolute. */
export type Entry =
  | { readonly _tag: "Folder"; readonly path: string }
  | { readonly _tag: "File"; readonly path: string; readonly content: string }
  | Link

/** A symbolic link to a file or folder of the user's. */
export interface Link {
  readonly _tag: "Link"
  readonly path: string
  readonly target: string
  /** Where the file keeps its credential, if that is known. */
  readonly credentialFields?: Credential.Fields | undefined
}

export interface ProcessSpec {
  readonly file: string
  readonly args: ReadonlyArray<string>
  readonly env: Readonly<Record<string, string>>
  readonly cwd: string
  /** This is written to the child's stdin, which is then closed. */
  readonly stdin: string
  /** Leaves stdin open instead, for a server that would exit at the end of its input. */
  readonly keepsStdinOpen?: boolean | undefined
  /**
   * Files that the child writes, and that we read as they grow. Each key becomes a `Line`'s
   * `source`.
   */
  readonly follow: Readonly<Record<string, string>>
}

export interface Line {
  /** `stdout`, `stderr`, or the name of a followed file. */
  readonly source: string
  readonly text: string
}

export interface Exit {
  readonly code: number | null
  readonly signal: string | null
}

/** The most that we read from any one source of a child's output. */
export const maxOutputBytes = 32 * 1024 * 1024
