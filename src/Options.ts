// What each operation takes.
export * from "./options/Health.js"
export * from "./options/Lanes.js"
export * from "./options/Loops.js"
export * from "./options/Processes.js"
export * from "./options/Wiki.js"
