export { Config, type ConfigInput } from "./core/Config.js"
export {
  AuthRequired,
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
export type { Cleanup, FailedAttempt } from "./core/Evidence.js"
export { Host } from "./core/Host.js"
export { Progress, type Update as ProgressUpdate } from "./core/Progress.js"
export type { Reason } from "./core/Reasons.js"
export type { Concern, Outcome, Result } from "./core/Result.js"
export * from "./Lanekeeper.js"
export { Event as KindEvent } from "./lanes/define/Event.js"
export { defineKind, type Kind, type KindDescription } from "./lanes/PublicKind.js"
export { CustomKinds } from "./lanes/Registry.js"
export { onLoopFailure } from "./loop/OnFailure.js"
export type { LoopReport } from "./loop/Report.js"
export { type GuardedRun, Guardian } from "./process/Guardian.js"
export { ProcessTable, ProcessTableUnreadable } from "./process/ProcessTable.js"
export type { LayerOptions, Services } from "./Services.js"
export { type Alert, AlertState } from "./state/AlertState.js"
export { Ledger, type Row as LedgerRow } from "./state/Ledger.js"
export { LocalSlots, Slots } from "./state/Slots.js"
export { StateFolder } from "./state/StateFolder.js"
export {
  AccountModels,
  Cooldowns,
  KnownBinaries,
  Pins,
  Quotas,
  RefusedTokens,
  ShortPromptRefusals,
} from "./state/Stores.js"
