// The paths in the temporary folder of one run of agy.
import * as Path from "node:path"
import * as Homes from "../Homes.js"

export interface Layout extends Homes.Folders {
  readonly settings: string
  /** The file that declares our hooks. */
  readonly hooks: string
  /** The folder of the scripts that the hooks run. */
  readonly hookScripts: string
  readonly log: string
  /** The file to which our Stop hook appends each event. */
  readonly stops: string
  /** The file to which our PreToolUse hook appends a line for each call that it denies. */
  readonly denials: string
  /** The folder in which agy keeps what belongs to a conversation. */
  readonly artifacts: (conversation: string) => string
  readonly transcript: (conversation: string) => string
}

export const inFolder = (folder: string): Layout => {
  const home = Homes.homePath(folder)
  const artifacts = (conversation: string) =>
    Path.join(home, ".gemini/antigravity-cli/brain", conversation)
  return {
    home,
    workspace: Path.join(folder, "workspace"),
    tmp: Path.join(folder, "tmp"),
    stubs: Path.join(folder, "stubs"),
    settings: Path.join(home, ".gemini/antigravity-cli/settings.json"),
    hooks: Path.join(home, ".gemini/config/hooks.json"),
    hookScripts: Path.join(folder, "hooks"),
    log: Path.join(folder, "agy.log"),
    stops: Path.join(folder, "stops"),
    denials: Path.join(folder, "denials"),
    artifacts,
    transcript: (conversation) =>
      Path.join(artifacts(conversation), ".system_generated/logs/transcript_full.jsonl"),
  }
}
