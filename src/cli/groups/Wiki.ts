import type { Group } from "../Group.js"

export const group: Group = {
  "wiki sync": () => import("../commands/WikiSync.js"),
  "wiki publish": () => import("../commands/WikiPublish.js"),
  "wiki summarize": () => import("../commands/WikiSummarize.js"),
}
