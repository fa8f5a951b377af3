import type { Group } from "../Group.js"

export const group: Group = { mcp: () => import("../commands/Mcp.js") }
