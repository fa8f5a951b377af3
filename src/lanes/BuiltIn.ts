// The built-in kinds of lane, each exported under its name. To add one, give it a folder with a
// `Facts.ts`, and add its line here. The gate bundles these files, so they must not import Effect.
export { facts as agy } from "./agy/Facts.js"
export { facts as claude } from "./claude/Facts.js"
export { facts as codex } from "./codex/Facts.js"
export { facts as command } from "./command/Facts.js"
export { facts as gemini } from "./gemini/Facts.js"
export { facts as opencode } from "./opencode/Facts.js"
