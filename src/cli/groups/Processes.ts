import type { Group } from "../Group.js"

export const group: Group = {
  exec: () => import("../commands/Exec.js"),
  sweep: () => import("../commands/Sweep.js"),
}
