// The agy lane: Google's Antigravity CLI.
import * as Option from "effect/Option"
import type { Line } from "../../core/Launch.js"
import * as Failures from "../Failures.js"
import * as Homes from "../Homes.js"
import type { Kind, OutputParser } from "../Lane.js"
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

const feed = (notes: Notes.Notes, { source, text }: Line, streams: boolean): Notes.Notes => {
  switch (source) {
    case "stdout":
      return Stdout.feed(notes, text, streams)
    case "stderr":
      return Stderr.feed(notes, Failures.opening(text))
    case "log":
      return Log.feed(notes, Failures.opening(text))
    case "denials":
      return { ...notes, hookDenials: notes.hookDenials + 1 }
    default:
      if (text === Profile.endOfStop) return { ...notes, stopCount: notes.stopCount + 1 }
      return notes.stopCount === 0 ? { ...notes, stop: `${notes.stop}${text}\n` } : notes
  }
}

const parser: Kind["parser"] = ({ version, prompt }, folder) => {
  const layout = Layout.of(folder)
  const streams = Command.streams(version)
  const isEcho = Prompts.echoOf(prompt, ["log", "stderr"])
  const after = (notes: Notes.Notes): OutputParser => ({
    feed: (line) => after(isEcho(line) ? notes : feed(notes, line, streams)),
    get runState() {
      return Notes.runStateOf(notes, streams)
    },
    get errorOutput() {
      return notes.errorOutput.join("\n")
    },
    filesToRead: () => Option.toArray(Judge.transcriptOf(notes, layout)),
    judge: (exit, files) => {
      const [transcript] = files.values()
      return Judge.judge({
        notes,
        runState: Notes.runStateOf(notes, streams),
        layout,
        exit,
        transcript,
      })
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
  credentialPaths: Credentials.credentialPaths,
  access: Credentials.access,
  home,
  ask: Command.ask,
  parser,
  trials: { good_stop_hook: home, broken_stop_hook: homeWith(Profile.stopReplies.broken) },
}
