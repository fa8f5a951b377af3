// Which sign-in the user's own Codex would use, and how a run gets it.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { parse as parseToml } from "smol-toml"
import * as Decode from "../../core/Decode.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Access, Found, Refusal, Site } from "../Lane.js"
import * as Programs from "../Programs.js"
import * as TokenFiles from "../TokenFiles.js"

const { maybe } = Decode
const { keys, signIn, relocation } = Programs.byKind.codex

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

const stored: Login.Stored = {
  file: ".codex/auth.json",
  moved: ({ CODEX_HOME }) => CODEX_HOME && Path.join(CODEX_HOME, relocation.file),
  relocation,
  credentialFields,
  holdsCredential: TokenFiles.holdsAnyOf(credentialFields),
  expiresAt,
}

const usual: Login.Login = { keys, command: signIn, stored }

const Settings = Schema.Struct({
  model_provider: maybe(Schema.String),
  cli_auth_credentials_store: maybe(Schema.String),
  forced_login_method: maybe(Schema.String),
  openai_base_url: maybe(Schema.String),
  chatgpt_base_url: maybe(Schema.String),
})

const settingsFile = (site: Site) =>
  Path.join(Path.dirname(Login.pathOf(stored, site)), "config.toml")

/** The keyring's entry is named after CODEX_HOME, so a run, which has a home of its own, would look for another. */
const outOfReach = (site: Site, login: Access): Refusal => ({
  reason: "auth_required",
  guidance:
    `cli_auth_credentials_store in ${settingsFile(site)} keeps the login out of auth.json, the only place where a ` +
    `run can reach it. Set it to "file" and run this in your own terminal, or set ${keys[0]}.`,
  command: login.signIn.command,
})

const access = (site: Site, found: Found): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const key = Login.byKey(usual, site, found, Login.variablesOf(usual, site))
    const login = Login.byStoredLogin(usual, site, found)
    if (Login.namesCredential(usual, site)) return key ?? login

    const settings = yield* UserSettings.read(found, settingsFile(site), parseToml, Settings)
    const { model_provider = "openai", cli_auth_credentials_store: store = "file" } = settings
    if (model_provider !== "openai" && site.settings.base_url === undefined) {
      const setting = `model_provider in ${settingsFile(site)}`
      return yield* Either.left(
        UserSettings.unsupported(setting, "which a lane can follow only through its base_url"),
      )
    }
    if (
      settings.forced_login_method === "chatgpt" &&
      key?.source === keys[0] &&
      site.settings.base_url === undefined
    ) {
      const setting = `forced_login_method in ${settingsFile(site)}`
      return yield* Either.left(
        UserSettings.unsupported(setting, `which rules out the ${keys[0]} that is set here`),
      )
    }
    // With `auto`, Codex deletes the file when the keyring takes the login.
    const isInFile = store === "file" || (store === "auto" && login.store === "token_file")
    if (key === undefined && !isInFile) return yield* Either.left(outOfReach(site, login))

    // A gateway's credential must not go to OpenAI for want of the gateway's address.
    const { openai_base_url, chatgpt_base_url } = settings
    return {
      ...(key ?? login),
      settings: Record.filter({ openai_base_url, chatgpt_base_url }, Predicate.isString),
    }
  })

export const login: Login.Login = {
  ...usual,
  choice: { credentialPaths: () => [], filesToRead: (site) => [settingsFile(site)], access },
}
