// A kind of lane as a library caller sees it. Release 0.1.0 fixed the names of its members, so this
// file translates between those names and the ones in `Lane`.

import type * as Duration from "effect/Duration"
import type { Line } from "../core/ProcessSpec.js"
import * as Define from "./define/Define.js"
import type { Fault } from "./Fault.js"
import type * as Lane from "./Lane.js"

export type KindDescription = Define.Description

export interface Kind extends Omit<Lane.Kind, "credentialPaths" | "parser"> {
  readonly landmarks: Lane.Kind["credentialPaths"]
  readonly listen: (question: Lane.Question, folder: string) => Listener
}

/** The public form of `Lane.OutputParser`. */
interface Listener {
  readonly hear: (line: Line) => Listener
  readonly signs: Signs
  readonly exhibits: Lane.OutputParser["filesToRead"]
  readonly judge: Lane.OutputParser["judge"]
  readonly lastWords: string
}

/** The public form of `Lane.RunState`. */
interface Signs extends Omit<Lane.RunState, "provisionalFault"> {
  readonly doubt: { readonly fault: Fault; readonly patience: Duration.DurationInput } | undefined
}

const toListener = (parser: Lane.OutputParser): Listener => ({
  hear: (line) => toListener(parser.feed(line)),
  get signs() {
    const { provisionalFault, ...rest } = parser.runState
    const doubt = provisionalFault && {
      fault: provisionalFault.fault,
      patience: provisionalFault.countsAfter,
    }
    return { ...rest, doubt }
  },
  exhibits: () => parser.filesToRead(),
  judge: (exit, files) => parser.judge(exit, files),
  get lastWords() {
    return parser.errorOutput
  },
})

const toParser = (listener: Listener): Lane.OutputParser => ({
  feed: (line) => toParser(listener.hear(line)),
  get runState() {
    const { doubt, ...rest } = listener.signs
    const provisionalFault = doubt && { fault: doubt.fault, countsAfter: doubt.patience }
    return { ...rest, provisionalFault }
  },
  filesToRead: () => listener.exhibits(),
  judge: (exit, files) => listener.judge(exit, files),
  get errorOutput() {
    return listener.lastWords
  },
})

/** Makes a kind of lane from a description of a program that reads its prompt on stdin. */
export const defineKind = (description: KindDescription): Kind => {
  const { credentialPaths, parser, ...rest } = Define.defineKind(description)
  return {
    ...rest,
    landmarks: credentialPaths,
    listen: (question, folder) => toListener(parser(question, folder)),
  }
}

/** Turns a caller's kind, whether written by hand or made by `defineKind`, into the runner's. */
export const toInternal = (kind: Kind): Required<Lane.Kind> => ({
  // A spread would miss what a class inherits, and its methods need their `this`.
  program: kind.program,
  version: kind.version,
  catalog: kind.catalog,
  features: kind.features,
  takes: kind.takes,
  provesToolLess: kind.provesToolLess,
  showsStartUp: kind.showsStartUp,
  keepsTime: kind.keepsTime,
  safePromptBytes: kind.safePromptBytes,
  tokenFile: kind.tokenFile,
  trials: kind.trials,
  withTools: kind.withTools,
  quota: kind.quota,
  accepts: kind.accepts,
  isMetered: kind.isMetered?.bind(kind),
  refuse: kind.refuse.bind(kind),
  credentialPaths: kind.landmarks.bind(kind),
  filesToRead: kind.filesToRead?.bind(kind),
  access: kind.access.bind(kind),
  home: kind.home.bind(kind),
  ask: kind.ask.bind(kind),
  parser: (question, folder) => toParser(kind.listen(question, folder)),
})
