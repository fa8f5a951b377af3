// The agy lane: Google's Antigravity CLI.
import * as Option from "effect/Option"
import type { Line } from "../../core/Launch.js"
import * as Failures from "../Failures.js"
import * as Homes from "../Homes.js"
import type { Kind, Listener } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Command from "./Command.js"
import * as Credentials from "./Credentials.js"
import * as Environment from "./Environment.js"
import * as Judge from "./Judge.js"
import * as Layout from "./Layout.js"
import * as Log from "./Log.js"
import * as Notes from "./Notes.js"
import * as Profile from "./Profile.js"
import * as Stderr from "./Stderr.js"
import * as Stdout from "./Stdout.js"

const hear = (notes: Notes.Notes, { source, text }: Line, streams: boolean): Notes.Notes => {
  switch (source) {
    case "stdout":
      return Stdout.hear(notes, text, streams)
    case "stderr":
      return Stderr.hear(notes, Failures.opening(text))
    case "log":
      return Log.hear(notes, Failures.opening(text))
    case "denials":
      return { ...notes, hookDenials: notes.hookDenials + 1 }
    default:
      if (text === Profile.endOfStop) return { ...notes, stopCount: notes.stopCount + 1 }
      return notes.stopCount === 0 ? { ...notes, stop: `${notes.stop}${text}\n` } : notes
  }
}

const listen: Kind["listen"] = ({ version, prompt }, folder) => {
  const layout = Layout.of(folder)
  const streams = Command.streams(version)
  const isEcho = Prompts.echoOf(prompt, ["log", "stderr"])
  const after = (notes: Notes.Notes): Listener => ({
    hear: (line) => after(isEcho(line) ? notes : hear(notes, line, streams)),
    get signs() {
      return Notes.signsOf(notes, streams)
    },
    get lastWords() {
      return notes.lastWords.join("\n")
    },
    exhibits: () => Option.toArray(Judge.transcriptOf(notes, layout)),
    judge: (exit, files) => {
      const [transcript] = files.values()
      return Judge.judge({ notes, signs: Notes.signsOf(notes, streams), layout, exit, transcript })
    },
  })
  return after(Notes.empty)
}

const homeWith =
  (stopReply: string): Kind["home"] =>
  (site, access, folder) => {
    const layout = Layout.of(folder)
    return Homes.make(
      layout,
      access,
      Profile.entries(layout, stopReply),
      Environment.make(site, access),
    )
  }

const home = homeWith(Profile.stopReplies.good)

export const agy: Kind = {
  program: "agy",
  version: { args: ["--version"], minimum: "1.0.10" },
  takes: [],
  provesToolLess: true,
  showsStartUp: true,
  keepsTime: true,
  safePromptBytes: Command.argumentLimit,
  refuse: Command.refuse,
  tokenFile: { path: Credentials.tokenFile, holdsCredential: Credentials.holdsCredential },
  landmarks: Credentials.landmarks,
  access: Credentials.access,
  home,
  ask: Command.ask,
  listen,
  trials: { good_stop_hook: home, broken_stop_hook: homeWith(Profile.stopReplies.broken) },
}
