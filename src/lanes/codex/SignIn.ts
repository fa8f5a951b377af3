// Finds the sign-in that the user's own Codex would use, and says how a run gets it.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { parse as parseToml } from "smol-toml"
import * as Decode from "../../core/Decode.js"
import { parseObject } from "../../core/LooseJson.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Access, Found, Refusal, Site } from "../Lane.js"
import { cli } from "./Facts.js"

const { maybe } = Decode

const [apiKeyVariable] = cli.keys

const credentialFields = ["OPENAI_API_KEY", "tokens.refresh_token", "personal_access_token"]

const decodeLogin = Decode.json(
  Schema.Struct({ tokens: Schema.Struct({ access_token: Schema.String }) }),
)
const decodeClaims = Decode.json(Schema.Struct({ exp: Schema.Number }))

/** The access token is a JWT, whose second part says when it expires. */
const expiresAt = (text: string): Option.Option<number> =>
  decodeLogin(text).pipe(
    Option.flatMapNullable(({ tokens }) => tokens.access_token.split(".")[1]),
    Option.flatMap((claims) => decodeClaims(Buffer.from(claims, "base64url").toString())),
    Option.map(({ exp }) => exp * 1000),
  )

export const stored: Login.Stored = {
  file: ".codex/auth.json",
  moved: ({ CODEX_HOME }) => CODEX_HOME && Path.join(CODEX_HOME, cli.relocation.file),
  relocation: cli.relocation,
  credentialFields,
  holdsCredential: Login.holdsAnyOf(credentialFields),
  expiresAt,
}

/** `codex login --with-api-key` stores a key where a ChatGPT login would be. */
const storesKey: Login.Login["storesKey"] = (_, text) => {
  const login = parseObject(text ?? "")
  return login && Boolean(login.OPENAI_API_KEY) && login.auth_mode !== "chatgpt"
}

const baseLogin: Login.Login = { ...cli, command: cli.signIn, stored, storesKey }

const Settings = Schema.Struct({
  model_provider: maybe(Schema.String),
  cli_auth_credentials_store: maybe(Schema.String),
  forced_login_method: maybe(Schema.String),
  openai_base_url: maybe(Schema.String),
  chatgpt_base_url: maybe(Schema.String),
})
type Settings = typeof Settings.Type

const settingsFile = (site: Site): string => {
  const codexHome = Path.dirname(Login.pathOf(stored, site))
  return Path.join(codexHome, "config.toml")
}

/** Refuses the settings that choose another provider, or that forbid the key. */
const checkSettings = (
  site: Site,
  { model_provider = "openai", forced_login_method }: Settings,
  key: Access | undefined,
): Either.Either<void, Refusal> => {
  // The user's settings are about another server than the lane's.
  if (site.settings.base_url !== undefined) return Either.void
  if (model_provider !== "openai") {
    const setting = `model_provider in ${settingsFile(site)}`
    return UserSettings.refuse(setting, "which a lane can follow only through its base_url")
  }
  if (forced_login_method === "chatgpt" && key?.source === apiKeyVariable) {
    const setting = `forced_login_method in ${settingsFile(site)}`
    return UserSettings.refuse(setting, `which rules out the ${apiKeyVariable} that is set here`)
  }
  return Either.void
}

/** A run cannot use the keyring, whose entry is named after CODEX_HOME, because it has its own. */
const checkLoginIsInFile = (
  site: Site,
  { cli_auth_credentials_store: store = "file" }: Settings,
  storedLogin: Access,
): Either.Either<void, Refusal> => {
  // With `auto`, Codex deletes the file when the keyring takes the login.
  const isInFile = store === "file" || (store === "auto" && storedLogin.store === "token_file")
  if (isInFile) return Either.void
  return Either.left({
    reason: "auth_required",
    guidance:
      `cli_auth_credentials_store in ${settingsFile(site)} keeps the login out of auth.json, the only place where a ` +
      `run can reach it. Set it to "file" and run this in your own terminal, or set ${apiKeyVariable}.`,
    command: storedLogin.signIn.command,
  })
}

const access = (site: Site, found: Found): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const key = Login.byKey(baseLogin, site, found, Login.accountVariables(baseLogin, site))
    const storedLogin = Login.byStoredLogin(baseLogin, site, found)
    const chosen = key ?? storedLogin
    if (Login.namesCredential(baseLogin, site)) return chosen

    const settings = yield* UserSettings.read(found, settingsFile(site), parseToml, Settings)
    yield* checkSettings(site, settings, key)
    if (key === undefined) yield* checkLoginIsInFile(site, settings, storedLogin)

    // Without the gateway's address, a gateway's credential would be sent to OpenAI.
    const { openai_base_url, chatgpt_base_url } = settings
    const addresses = Record.filter({ openai_base_url, chatgpt_base_url }, Predicate.isString)
    return { ...chosen, settings: addresses }
  })

export const login: Login.Login = {
  ...baseLogin,
  choice: { credentialPaths: () => [], filesToRead: (site) => [settingsFile(site)], access },
}
