// A kind of lane from a description of its program: one that reads a prompt on stdin.
import * as Path from "node:path"
import { identity } from "effect/Function"
import * as Record from "effect/Record"
import * as Input from "../../core/Input.js"
import * as Homes from "../Homes.js"
import type { Access, Kind, Question, Site } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import * as VersionManagers from "../VersionManagers.js"
import type { Reader } from "./Event.js"
import * as Login from "./Login.js"
import * as Plain from "./Plain.js"
import * as Structured from "./Structured.js"

/** What a home is made from. */
export interface Setting extends Site {
  /** The temporary home's path. */
  readonly home: string
  readonly access: Access
  /** Absent while the program is only asked to describe itself. */
  readonly catalog: string | undefined
  /** What the program printed as its features, once it has been asked. */
  readonly features: string | undefined
}

export interface Description
  extends Pick<Kind, "program" | "version" | "catalog" | "features">,
    Partial<Pick<Kind, "takes" | "provesToolLess">> {
  readonly args: (question: Question) => ReadonlyArray<string>
  readonly login?: Login.Login
  /** Further variables of the user's that it gets. */
  readonly inherits?: ReadonlyArray<string>
  /** Variables to set. They win over the lane's `env`. */
  readonly env?: (setting: Setting) => Access["env"]
  /** The contents of the home's files, by their paths in it. */
  readonly files?: (setting: Setting) => Readonly<Record<string, string>>
  /** Files that it writes in its home, whose lines `read` gets too, by the source name to give them. */
  readonly follow?: Readonly<Record<string, string>>
  /** Keeps the program from acting on anything in a prompt. */
  readonly asText?: (prompt: string) => string
  readonly maxPromptBytes?: number
  /** Translates each line of output. Without it, stdout is the answer. */
  readonly read?: Reader
  /** It reports `Answering` as soon as the server takes a request, so its silence after a retry is no good sign. */
  readonly reportsAnswering?: boolean
}

/** About 130,000 tokens of dense text, which the vendors' models all take. */
const safePromptBytes = 400_000

const homeOf =
  ({ inherits = [], env, files }: Description): Kind["home"] =>
  (site, access, folder, catalog, features) => {
    const home = Homes.inRun(folder)
    // Inside the home, so that a search up from it meets our files before anyone else's.
    const workspace = Path.join(home, "workspace")
    const setting: Setting = { ...site, home, access, catalog, features }
    const profile = Object.entries(files?.(setting) ?? {}).map(([path, text]) =>
      Homes.file(Path.join(home, path), text),
    )
    return Homes.make(
      { home, workspace, tmp: Path.join(folder, "tmp"), stubs: Path.join(folder, "stubs") },
      access,
      [...profile, ...VersionManagers.entriesOf(site, home), { _tag: "Folder", path: workspace }],
      {
        ...VersionManagers.variablesOf(site),
        ...Variables.inherited(site, ["NODE_EXTRA_CA_CERTS", ...inherits]),
        ...access.env,
        NO_COLOR: "1",
        // TMPDIR may lie inside a repository.
        GIT_CEILING_DIRECTORIES: home,
        ...env?.(setting),
      },
    )
  }

export const defineKind = (description: Description): Kind => {
  const {
    program,
    version,
    catalog,
    features,
    read,
    asText = identity,
    maxPromptBytes = Input.maxBytes,
  } = description
  return {
    program,
    version,
    catalog,
    features,
    takes: description.takes ?? [],
    provesToolLess: description.provesToolLess ?? false,
    showsStartUp: read !== undefined,
    keepsTime: false,
    safePromptBytes: Math.min(safePromptBytes, maxPromptBytes),
    refuse: (prompt) => Prompts.refuseOver(maxPromptBytes, asText(prompt), program),
    ...Login.toKind(description.login),
    home: homeOf(description),
    ask: (question, folder) => ({
      args: description.args(question),
      stdin: asText(question.prompt),
      follow: Record.map(description.follow ?? {}, (path) => Path.join(Homes.inRun(folder), path)),
    }),
    parser: (question) =>
      read === undefined
        ? Plain.parser(question)
        : Structured.parser(question, read, !description.reportsAnswering),
  }
}
