import * as Path from "node:path"

/** Where agy keeps its token, from a home folder. */
export const tokenFile = ".gemini/antigravity-cli/antigravity-oauth-token"

/** Every path that matters in a run's temporary folder. */
export const of = (folder: string) => {
  const home = Path.join(folder, "home")
  const artifacts = (conversation: string) =>
    Path.join(home, ".gemini/antigravity-cli/brain", conversation)
  return {
    home,
    workspace: Path.join(folder, "workspace"),
    tmp: Path.join(folder, "tmp"),
    stubs: Path.join(folder, "stubs"),
    hookScripts: Path.join(folder, "hooks"),
    log: Path.join(folder, "agy.log"),
    stops: Path.join(folder, "stops"),
    denials: Path.join(folder, "denials"),
    settings: Path.join(home, ".gemini/antigravity-cli/settings.json"),
    hooks: Path.join(home, ".gemini/config/hooks.json"),
    artifacts,
    transcript: (conversation: string) =>
      Path.join(artifacts(conversation), ".system_generated/logs/transcript_full.jsonl"),
  }
}

export type Layout = ReturnType<typeof of>
