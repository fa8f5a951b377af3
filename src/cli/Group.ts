import type * as Command from "@effect/cli/Command"
import type { FileSystem } from "@effect/platform/FileSystem"
import type { Path } from "@effect/platform/Path"
import type { Terminal } from "@effect/platform/Terminal"
import type { LanekeeperError } from "../core/Errors.js"
import type { Exit } from "./Output.js"

/** A module under `commands/`. */
export interface Definition {
  // biome-ignore lint/suspicious/noExplicitAny: a command is invariant in its name and its arguments.
  readonly command: Command.Command<any, FileSystem | Path | Terminal, LanekeeperError | Exit, any>
  readonly example: string
}

/** Commands by the words that call them. A command is loaded only when it is called or described. */
export type Group = Readonly<Record<string, () => Promise<Definition>>>
