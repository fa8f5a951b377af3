import type { Group } from "../Group.js"

export const group: Group = {
  "wiki sync": () => import("../commands/WikiSync.js"),
  "wiki summarize": () => import("../commands/WikiSummarize.js"),
}
