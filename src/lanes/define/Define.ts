// Makes a kind of lane from a description of a program that reads its prompt on stdin.
import * as Path from "node:path"
import { identity } from "effect/Function"
import * as Record from "effect/Record"
import * as Input from "../../core/Input.js"
import type { Entry } from "../../core/ProcessSpec.js"
import * as Homes from "../Homes.js"
import type { Access, Home, Kind, OutputParser, Question, Shaping, Site } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Variables from "../Variables.js"
import * as VersionManagers from "../VersionManagers.js"
import type { Reader } from "./Event.js"
import * as EventParser from "./EventParser.js"
import * as Login from "./Login.js"
import * as TextParser from "./TextParser.js"

/** What a description's `env` and `files` are given. */
export interface HomeContext extends Site, Shaping {
  /** The path of the temporary home. */
  readonly home: string
  readonly access: Access
  /** The models without their tools. It is undefined while the program only describes itself. */
  readonly catalog: string | undefined
  /** The program's list of its features, once it has been asked for that. */
  readonly features: string | undefined
}

export interface Description
  extends Pick<
      Kind,
      "program" | "version" | "catalog" | "features" | "accepts" | "quota" | "withTools"
    >,
    Partial<Pick<Kind, "takes" | "provesToolLess">> {
  readonly args: (question: Question) => ReadonlyArray<string>
  readonly login?: Login.Login
  /** The names of further variables of the user's that the program may see. */
  readonly inherits?: ReadonlyArray<string>
  /** The variables to set. They override the lane's `env`. */
  readonly env?: (setting: HomeContext) => Access["env"]
  /** The contents of the home's files, by their paths in the home. */
  readonly files?: (setting: HomeContext) => Readonly<Record<string, string>>
  /** Files in the home whose lines `read` also gets, by the `source` that those lines will have. */
  readonly follow?: Readonly<Record<string, string>>
  /** Escapes whatever the program would act on in a prompt. */
  readonly asText?: (prompt: string) => string
  readonly maxPromptBytes?: number
  /** Translates each line of output into events. Without it, stdout is the answer. */
  readonly read?: Reader
  /**
   * `read` reports `Answering` as soon as the server accepts a request. Silence after a retry then
   * means that the retry has not succeeded.
   */
  readonly reportsAnswering?: boolean
}

/** This is about 130,000 tokens of dense text, which all the vendors' models accept. */
const safePromptBytes = 400_000

const describeHome = (description: Description, setting: HomeContext, folder: string): Home => {
  const { home, access } = setting
  const folders: Homes.Folders = {
    home,
    // The workspace is inside the home, so that a search upwards meets our files first.
    workspace: Path.join(home, "workspace"),
    tmp: Path.join(folder, "tmp"),
    stubs: Path.join(folder, "stubs"),
  }
  const files = description.files?.(setting) ?? {}
  const entries: ReadonlyArray<Entry> = [
    ...Object.entries(files).map(([path, text]) => Homes.file(Path.join(home, path), text)),
    ...VersionManagers.homeEntries(setting, home),
    { _tag: "Folder", path: folders.workspace },
  ]
  const inherits = description.inherits ?? []
  const env = {
    ...VersionManagers.variables(setting),
    ...Variables.inherited(setting, ["NODE_EXTRA_CA_CERTS", ...inherits]),
    ...access.env,
    NO_COLOR: "1",
    // TMPDIR may lie inside a repository, which git must not find.
    GIT_CEILING_DIRECTORIES: home,
    ...description.env?.(setting),
  }
  return Homes.assemble(folders, access, entries, env)
}

const createParser = ({ read, reportsAnswering }: Description, question: Question): OutputParser =>
  read === undefined
    ? TextParser.create(question)
    : EventParser.create(question, { read, mendsSilently: !reportsAnswering })

export const defineKind = (description: Description): Kind => {
  const { program, asText = identity, maxPromptBytes = Input.maxBytes } = description
  return {
    program,
    version: description.version,
    catalog: description.catalog,
    features: description.features,
    accepts: description.accepts,
    quota: description.quota,
    withTools: description.withTools,
    takes: description.takes ?? [],
    provesToolLess: description.provesToolLess ?? false,
    showsStartUp: description.read !== undefined,
    keepsTime: false,
    safePromptBytes: Math.min(safePromptBytes, maxPromptBytes),
    refuse: (prompt) => Prompts.refuseIfTooLarge(asText(prompt), maxPromptBytes, program),
    ...Login.toKindMembers(description.login),
    home: (site, access, folder, catalog, features, asked) => {
      const setting: HomeContext = {
        ...site,
        ...asked,
        home: Homes.homePath(folder),
        access,
        catalog,
        features,
      }
      return describeHome(description, setting, folder)
    },
    ask: (question, folder) => ({
      args: description.args(question),
      stdin: asText(question.prompt),
      follow: Record.map(description.follow ?? {}, (path) =>
        Path.join(Homes.homePath(folder), path),
      ),
    }),
    parser: (question) => createParser(description, question),
  }
}
