import type { Group } from "../Group.js"

export const group: Group = {
  health: () => import("../commands/Health.js"),
  gate: () => import("../commands/Gate.js"),
}
