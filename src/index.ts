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
export { Progress, type Update as ProgressUpdate } from "./core/Progress.js"
export type { Concern, Outcome, Result } from "./core/Result.js"
export type { Checked } from "./health/Health.js"
export { Lanekeeper, type Operations } from "./Lanekeeper.js"
export { type Description as KindDescription, defineKind } from "./lanes/define/Define.js"
export { Event as KindEvent } from "./lanes/define/Event.js"
export type { Kind } from "./lanes/Lane.js"
export type { Diagnosed } from "./loop/Diagnose.js"
export type { Nuked } from "./loop/Nuke.js"
export { onLoopFailure } from "./loop/OnFailure.js"
export type { LoopReport } from "./loop/Report.js"
export type { Restarted } from "./loop/Restart.js"
export type { LoopStatus } from "./loop/Status.js"
export type * as Options from "./Options.js"
export type { Answered, Ready } from "./operations/Lanes.js"
export type { LayerOptions } from "./operations/Services.js"
export type { Executed } from "./runner/exec/Exec.js"
export type { Swept } from "./runner/exec/Sweeping.js"
export type { Pinned } from "./runner/Pin.js"
export type { Probed } from "./runner/probe/Probe.js"
export type { Published } from "./wiki/publish/Publish.js"
export type { Summarized } from "./wiki/Summarize.js"
export type { Synced } from "./wiki/Sync.js"
