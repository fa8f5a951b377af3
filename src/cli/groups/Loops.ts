import type { Group } from "../Group.js"

export const group: Group = {
  "loop diagnose": () => import("../commands/LoopDiagnose.js"),
  "loop status": () => import("../commands/LoopStatus.js"),
  "loop restart": () => import("../commands/LoopRestart.js"),
  "loop nuke": () => import("../commands/LoopNuke.js"),
  "loop watch": () => import("../commands/LoopWatch.js"),
}
