// The command lane runs any program of the user's, so we know no sign-in and no errors for it.
import type { Facts } from "../Programs.js"

export const facts: Facts = {
  // It is listed after every agent CLI.
  listOrder: 100,
  load: () => import("./Command.js").then((module) => module.command),
}
