// Which sign-in the user's own Gemini CLI would use, and how a run gets it. Its `selectedType` decides, whatever keys
// and logins are there. Without that, its variables do.
import * as Path from "node:path"
import { parseEnv } from "node:util"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import stripJsonComments from "strip-json-comments"
import * as Decode from "../../core/Decode.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import * as GoogleCloud from "../GoogleCloud.js"
import { keychains } from "../Homes.js"
import type { Access, Found, Refusal, Site } from "../Lane.js"
import * as Programs from "../Programs.js"
import * as TokenFiles from "../TokenFiles.js"
import * as Variables from "../Variables.js"

const { maybe } = Decode
const { keys, signIn, relocation } = Programs.byKind.gemini

const credentialFields = ["refresh_token"]

/** Where it keeps a key or an encrypted login on a system without a keyring. */
const secretsFile = ".gemini/gemini-credentials.json"

const stored: Login.Stored = {
  file: relocation.file,
  moved: ({ GEMINI_CLI_HOME }) => GEMINI_CLI_HOME && Path.join(GEMINI_CLI_HOME, relocation.file),
  relocation,
  others: { [secretsFile]: Path.basename(secretsFile) },
  keychain: true,
  credentialFields,
  holdsCredential: TokenFiles.holdsAnyOf(credentialFields),
}

const usual: Login.Login = { keys, command: signIn, stored }

const Settings = Schema.Struct({
  security: maybe(
    Schema.Struct({ auth: maybe(Schema.Struct({ selectedType: maybe(Schema.String) })) }),
  ),
})

const DotEnv = Schema.Record({ key: Schema.String, value: Schema.String })

const filesOf = (site: Site) => {
  const folder = Path.dirname(Login.pathOf(stored, site))
  return {
    settings: Path.join(folder, "settings.json"),
    ownDotEnv: Path.join(folder, ".env"),
    homeDotEnv: Path.join(folder, "../.env"),
  }
}

/** What the user's own CLI has to choose from. */
interface Situation {
  readonly site: Site
  readonly found: Found
  readonly variables: Variables.Given
  /** The file that the key comes from, unless a variable holds it. */
  readonly keyFile?: string | undefined
}

const cloudVariables = ({ site, variables }: Situation, ...more: ReadonlyArray<RegExp>) =>
  Variables.withAbsolutePaths(site, Variables.matching(variables, [GoogleCloud.variables, ...more]))

/** A key or a login that Gemini CLI has put in the system's keyring, or else in its own encrypted file. */
const bySecretStore = ({ site, found, variables }: Situation): Access => {
  const login = Login.byStoredLogin(usual, site, found)
  const links = Record.filter(login.links, (_, path) => path !== stored.file)
  const session = Variables.matching(variables, [
    /^(?:DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|GEMINI_FORCE_\w+)$/,
  ])
  const common = { ...login, links, env: { ...login.env, ...session }, source: undefined }
  if (keychains in links) return { ...common, store: "keychain" }
  if (secretsFile in links) return { ...common, store: "token_file", source: links[secretsFile] }
  return { ...common, store: session.DBUS_SESSION_BUS_ADDRESS ? "keyring" : "none" }
}

const byGoogleLogin = (situation: Situation): Access => {
  const { site, found, variables } = situation
  const isEncrypted = variables.GEMINI_FORCE_ENCRYPTED_FILE_STORAGE === "true"
  const login = isEncrypted ? bySecretStore(situation) : Login.byStoredLogin(usual, site, found)
  return {
    ...login,
    env: { ...login.env, ...cloudVariables(situation, /^GOOGLE_GENAI_USE_GCA$/) },
    signIn: { ...login.signIn, advice: "It uses a Google login. Run this in your own terminal." },
  }
}

const byApiKey = (situation: Situation): Access => {
  const { site, found, variables, keyFile } = situation
  const key = Login.byKey(usual, site, found, variables)
  const { ownDotEnv } = filesOf(site)
  // A secret manager may serve the file as a pipe, which is left for Gemini CLI to read.
  if (key === undefined && found.present.has(ownDotEnv) && !found.texts?.has(ownDotEnv)) {
    return {
      ...bySecretStore(situation),
      store: "token_file",
      source: ownDotEnv,
      links: { ".env": ownDotEnv },
    }
  }
  if (key === undefined) return bySecretStore(situation)
  // A gateway's key must not go to Google for want of the gateway's address.
  const env = { ...key.env, ...Variables.matching(variables, [/^GOOGLE_GEMINI_BASE_URL$/]) }
  if (keyFile === undefined) return { ...key, env }
  const advice = `It was given the key in ${keyFile}. Replace that key, then run this.`
  return { ...key, env, store: "token_file", source: keyFile, signIn: { advice } }
}

const byGoogleCloud = (situation: Situation, source: string): Access => {
  const { site, found, variables } = situation
  const gcloud = { [GoogleCloud.folder]: Path.join(site.host.home, GoogleCloud.folder) }
  return {
    store: "environment",
    source,
    links: Record.filter(gcloud, (path) => found.present.has(path)),
    env: {
      ...Login.keysIn(usual, {}),
      ...cloudVariables(situation, /^GOOGLE_(?:API_KEY|VERTEX_BASE_URL)$/),
    },
    signIn: {
      advice: variables.GOOGLE_API_KEY
        ? "It was given the key in GOOGLE_API_KEY. Replace that key, then run this."
        : `It uses Google Cloud. Set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, renew your credentials (${GoogleCloud.signIn}), then run this.`,
    },
  }
}

/** The type that the variables choose, and the variable that chose it. */
const typeByVariables = ({
  site,
  found,
  variables,
}: Situation): readonly [type: string, chosenBy: string] => {
  const isOn = (name: string) => variables[name] === "true"
  if (isOn("GOOGLE_GENAI_USE_GCA")) return ["oauth-personal", "GOOGLE_GENAI_USE_GCA"]
  if (isOn("GOOGLE_GENAI_USE_VERTEXAI")) return ["vertex-ai", "GOOGLE_GENAI_USE_VERTEXAI"]
  if (variables.GEMINI_API_KEY?.trim()) return ["gemini-api-key", "GEMINI_API_KEY"]
  const compute = ["CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC"].find(isOn)
  if (compute !== undefined) return ["compute-default-credentials", compute]
  // The user's own CLI would ask which to use, so the only login that there is cannot be the wrong one.
  return [
    found.present.has(Login.pathOf(stored, site)) ? "oauth-personal" : "gemini-api-key",
    "its login",
  ]
}

const byType = (
  situation: Situation,
  selectedType: string,
  chosenBy: string,
): Either.Either<Access, Refusal> => {
  const typed = (access: Access) => Either.right({ ...access, settings: { selectedType } })
  switch (selectedType) {
    case "oauth-personal":
      return typed(byGoogleLogin(situation))
    case "gemini-api-key":
      return typed(byApiKey(situation))
    case "vertex-ai":
    case "compute-default-credentials":
      return typed(byGoogleCloud(situation, chosenBy))
    default:
      return Either.left(
        UserSettings.unsupported(chosenBy, "whose value this version does not know"),
      )
  }
}

const access = (site: Site, found: Found): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const given = Login.variablesOf(usual, site)
    // A lane with a server of its own gets the exported key, and never the Google login that the settings select.
    const hasGatewayKey =
      site.settings.base_url !== undefined && Boolean(given.GEMINI_API_KEY?.trim())
    const hasOwnCloud = site.settings.env.GOOGLE_GENAI_USE_VERTEXAI === "true"
    if (Login.namesCredential(usual, site) || hasOwnCloud || hasGatewayKey) {
      const usable = hasOwnCloud ? GoogleCloud.variables : /^GEMINI_API_KEY$/
      const variables = { ...Variables.matching(given, [usable]), ...Variables.configured(site) }
      const own: Situation = { site, found, variables }
      return yield* byType(own, ...typeByVariables(own))
    }
    const files = filesOf(site)
    const settings = yield* UserSettings.read(
      found,
      files.settings,
      (text) => JSON.parse(stripJsonComments(text)),
      Settings,
    )
    // It loads only the first of the two, and the environment wins over it.
    const dotEnv = found.present.has(files.ownDotEnv) ? files.ownDotEnv : files.homeDotEnv
    // A folder of that name is a Python environment, and it ignores a file that it cannot read.
    const fromFile = Either.getOrElse(
      UserSettings.read(found, dotEnv, parseEnv, DotEnv),
      () => ({}),
    )
    const keyFile = "GEMINI_API_KEY" in given ? undefined : dotEnv
    const situation: Situation = { site, found, variables: { ...fromFile, ...given }, keyFile }

    const selectedType = settings.security?.auth?.selectedType
    if (!selectedType) return yield* byType(situation, ...typeByVariables(situation))
    return yield* byType(situation, selectedType, `selectedType in ${files.settings}`)
  })

export const login: Login.Login = {
  ...usual,
  choice: {
    credentialPaths: ({ host }) => [Path.join(host.home, GoogleCloud.folder)],
    filesToRead: (site) => Object.values(filesOf(site)),
    access,
  },
}
