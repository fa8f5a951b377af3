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
export const byWords: Readonly<Record<string, () => Promise<Definition>>> = {
  "wiki sync": () => import("./commands/WikiSync.js"),
  "wiki publish": () => import("./commands/WikiPublish.js"),
  "wiki summarize": () => import("./commands/WikiSummarize.js"),
  preflight: () => import("./commands/Preflight.js"),
  run: () => import("./commands/Run.js"),
  probe: () => import("./commands/Probe.js"),
  pin: () => import("./commands/Pin.js"),
  exec: () => import("./commands/Exec.js"),
  sweep: () => import("./commands/Sweep.js"),
  health: () => import("./commands/Health.js"),
  gate: () => import("./commands/Gate.js"),
  "loop diagnose": () => import("./commands/LoopDiagnose.js"),
  "loop status": () => import("./commands/LoopStatus.js"),
  "loop restart": () => import("./commands/LoopRestart.js"),
  "loop nuke": () => import("./commands/LoopNuke.js"),
  "loop watch": () => import("./commands/LoopWatch.js"),
  mcp: () => import("./commands/Mcp.js"),
}
