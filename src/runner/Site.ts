import * as Effect from "effect/Effect"
import { Host } from "../core/Host.js"
import type { Account, Site } from "../lanes/Lane.js"

/** What a lane's pure functions may know of this machine and of their own settings. */
export const siteOf = (lane: Account) =>
  Effect.map(Host, (host): Site => ({ host, settings: lane.settings }))
