import type { Group } from "../Group.js"

export const group: Group = {
  preflight: () => import("../commands/Preflight.js"),
  run: () => import("../commands/Run.js"),
  pin: () => import("../commands/Pin.js"),
}
