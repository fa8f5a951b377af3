// The agy lane: Google's Antigravity CLI.
import * as Path from "node:path"
import * as Option from "effect/Option"
import type { Entry, Line } from "../../core/Launch.js"
import type { Kind, Listener } from "../Lane.js"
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

/** No cause is named further into a line than this, and patterns stay fast. */
const opening = (text: string) => text.slice(0, 2000)

const hear = (notes: Notes.Notes, { source, text }: Line, streams: boolean): Notes.Notes => {
  switch (source) {
    case "stdout":
      return Stdout.hear(notes, text, streams)
    case "stderr":
      return Stderr.hear(notes, opening(text))
    case "log":
      return Log.hear(notes, opening(text))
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
  // Should agy ever log or print its input, a page that quotes an error must not be taken for that error.
  const promptLines = new Set(prompt.split(/\r?\n/))
  const isEcho = ({ source, text }: Line) => (source === "log" || source === "stderr") && promptLines.has(text)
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

const home: Kind["home"] = (site, access, folder) => {
  const layout = Layout.of(folder)
  const links = Object.entries(access.links).map(
    ([path, target]): Entry => ({ _tag: "Link", path: Path.join(layout.home, path), target }),
  )
  const entries = [...Profile.entries(layout), ...links]
  return {
    entries,
    env: Environment.make(site, access, layout),
    cwd: layout.workspace,
    inspect: (found) => Profile.inspect(entries, found),
  }
}

export const agy: Kind = {
  program: "agy",
  minimumVersion: "1.0.10",
  versionArgs: ["--version"],
  safePromptBytes: Command.argumentLimit,
  refuse: Command.refuse,
  tokenFile: Credentials.tokenFile,
  holdsCredential: Credentials.holdsCredential,
  landmarks: Credentials.landmarks,
  access: Credentials.access,
  home,
  ask: Command.ask,
  listen,
}
