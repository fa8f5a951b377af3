export type { ConfigInput } from "./core/Config.js"
export {
  AuthRequired,
  type Cleanup,
  CleanupUnverified,
  InvalidInput,
  IsolationViolated,
  type LanekeeperError,
  LaneUnavailable,
  Pending,
  ResourceFailed,
  RunFailed,
  TimedOut,
  VersionDrift,
} from "./core/Errors.js"
export type { Outcome, Result } from "./core/Result.js"
export { Lanekeeper } from "./Lanekeeper.js"
export type * as Options from "./Options.js"
export type { Answered, Ready } from "./operations/Lanes.js"
export type { LayerOptions } from "./operations/Services.js"
export type { Executed } from "./runner/exec/Exec.js"
export type { Swept } from "./runner/exec/Sweeping.js"
export type { Pinned } from "./runner/Pin.js"
export type { Summarized } from "./wiki/Summarize.js"
export type { Synced } from "./wiki/Sync.js"
