// Finds the provider that the user's own OpenCode would use, and its sign-in. OpenCode keeps the
// logins of all its providers in one file, and a model is named `provider/model`.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { asArray, asObject, type JsonObject, parseObject } from "../../core/LooseJson.js"
import * as Login from "../define/Login.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Access, Found, Refusal, Site } from "../Lane.js"
import * as Variables from "../Variables.js"
import { cli, keysByProvider } from "./Facts.js"
import * as Settings from "./Settings.js"

/** What `Access.settings` holds for this kind. */
export interface Chosen {
  readonly provider?: string
  /** It is absent if OpenCode is left to choose among the provider's models. */
  readonly model?: string
  /** The user's settings of that provider, as JSON. */
  readonly description?: string
  readonly catalog?: string
}

export const chosenIn = (access: Access): Chosen => access.settings ?? {}

/** The logins in the text of the file that hold a key or a refresh token, by provider. */
export const loginsIn = (text = ""): Readonly<Record<string, JsonObject>> =>
  Record.filter(Record.map(parseObject(text) ?? {}, asObject), ({ key, refresh }) =>
    Boolean(key || refresh),
  )

const loginOf = (access: Access, text: string | undefined): JsonObject =>
  asObject(loginsIn(text)[chosenIn(access).provider ?? ""])

export const stored: Login.Stored = {
  file: `.local/share/${cli.relocation.file}`,
  moved: ({ XDG_DATA_HOME }) => XDG_DATA_HOME && Path.join(XDG_DATA_HOME, cli.relocation.file),
  relocation: cli.relocation,
  holdsCredential: (text) =>
    parseObject(text) ? Option.some(!Record.isEmptyReadonlyRecord(loginsIn(text))) : Option.none(),
  expiresAt: (text, access) =>
    Option.liftPredicate(loginOf(access, text).expires, Predicate.isNumber),
}

/** These providers sell a subscription, which is used with a key. */
const isPlan = /^opencode-go$|-plan\b|-for-coding$/

const baseLogin: Login.Login = {
  keys: cli.keys,
  command: cli.signIn,
  stored,
  storesKey: (access, text) =>
    loginOf(access, text).type === "api" && !isPlan.test(chosenIn(access).provider ?? ""),
}

/** What a choice of sign-in is made from. */
interface Sources {
  readonly site: Site
  readonly found: Found
  readonly settings: JsonObject
  readonly logins: Readonly<Record<string, JsonObject>>
  /** The variables that may choose the account. */
  readonly variables: Variables.Env
  /** The lane's settings name its credential, so the user's own are not used. */
  readonly isNamed: boolean
}

/** Nearly every provider that the table lacks has its key in a variable of its own name. */
const keysOf = (settings: JsonObject, provider: string): ReadonlyArray<string> => {
  const described = asArray(Settings.providerIn(settings, provider).env).filter(Predicate.isString)
  const usual = `${provider.toUpperCase().replace(/\W/g, "_")}_API_KEY`
  return [...described, ...Option.getOrElse(Record.get(keysByProvider, provider), () => [usual])]
}

const providerOf = (model: string | undefined): string | undefined =>
  /^([^/]+)\//.exec(model ?? "")?.[1]

/**
 * OpenCode takes the model of its settings, then the one that was last used, and then any provider
 * that it can use. Without one it would send the prompt to a free model, which nobody has chosen.
 */
const chooseModel = (sources: Sources): Pick<Chosen, "provider" | "model"> => {
  const { site, found, settings, logins, variables, isNamed } = sources
  const described = Record.keys(asObject(settings.provider))
  const hasKey = (provider: string) => keysOf(settings, provider).some((name) => variables[name])
  const isEnabled = (provider = "") => isNamed || Settings.enables(settings, provider)
  const usable = [
    ...(isNamed ? described.filter((name) => name in logins || hasKey(name)) : described),
    ...Record.keys(logins),
    ...Record.keys(keysByProvider).filter(hasKey),
  ].filter(isEnabled)
  const free = !isNamed && isEnabled("opencode") ? ["opencode"] : []
  const isUsable = (model: string) => [...usable, ...free].includes(providerOf(model) ?? "")

  const set = Settings.modelIn(site, settings)
  const usual = set && (isNamed ? isUsable(set) : isEnabled(providerOf(set))) ? set : undefined
  const model = site.settings.model ?? usual ?? Settings.recentModels(site, found).find(isUsable)
  const provider = providerOf(model) ?? usable[0]
  return { ...(provider !== undefined && { provider }), ...(model !== undefined && { model }) }
}

/** The variable in which a run gets a key that stands in the user's settings. */
const settingsKeyVariable = "OPENCODE_SETTINGS_API_KEY"

/** A key in the settings outranks the stored login, and that outranks a key in a variable. */
const chooseCredential = (sources: Sources, provider: string): Access => {
  const { site, found, settings, logins, variables, isNamed } = sources
  const ofProvider = { ...baseLogin, keys: keysOf(settings, provider) }
  const storedLogin = Login.byStoredLogin(ofProvider, site, found)

  const key = isNamed ? "" : Settings.keyIn(settings, provider)
  const variable = /^\{env:(\w+)\}$/.exec(key)?.[1]
  if (variable === undefined ? key !== "" : variables[variable]) {
    const source = variable ?? Settings.files(site).findLast((path) => found.present.has(path))
    const advice = `Its key for ${provider} is set in your OpenCode settings. Replace that key, then run this.`
    const env = variable === undefined && !key.includes("{") ? { [settingsKeyVariable]: key } : {}
    return { store: "environment", source, links: {}, env, signIn: { advice } }
  }

  if (provider in logins) {
    const fields = [`${provider}.refresh`, `${provider}.key`]
    return { ...storedLogin, credentialFields: { [stored.file]: fields } }
  }
  const signedOut: Access = { ...storedLogin, store: "none", source: undefined, links: {} }
  return Login.byKey(ofProvider, site, found, variables) ?? signedOut
}

/** The provider's settings, with the key that `access` has chosen and no other. */
const describe = (settings: JsonObject, provider: string, access: Access): JsonObject => {
  const description = Settings.providerIn(settings, provider)
  const chosenKey = Record.keys(access.env).find((name) => access.env[name] !== undefined)
  const ownKey = access.store === "environment" ? Settings.keyIn(settings, provider) : undefined
  const apiKey = chosenKey === undefined ? ownKey : `{env:${chosenKey}}`
  return { ...description, options: { ...asObject(description.options), apiKey } }
}

const noSignIn = ({ site, found }: Sources, provider: string | undefined): Refusal => {
  const key = provider === undefined ? "the key of one" : keysOf({}, provider)[0]
  const orSetKey = (site.settings.token_file ?? site.settings.billing) ? "" : `, or set ${key}`
  return {
    reason: "auth_required",
    guidance: `It has no sign-in for ${provider ?? "any provider"}. Run this in your own terminal${orSetKey}.`,
    command: Login.byStoredLogin(baseLogin, site, found).signIn.command,
  }
}

const noProviderInModel: Refusal = {
  reason: "model_invalid",
  guidance: "OpenCode needs a model's name in the form provider/model. This command lists them.",
  command: `${cli.program} models`,
}

/** A server of one's own, a cloud whose variables the lane passes, and a free model need no key. */
const mayNeedNoKey = ({ site, settings, isNamed }: Sources, provider: string): boolean =>
  site.settings.base_url !== undefined ||
  (!isNamed &&
    (provider === "opencode" ||
      provider in asObject(settings.provider) ||
      !Record.isEmptyReadonlyRecord(Variables.configured(site))))

const access = (site: Site, found: Found): Either.Either<Access, Refusal> =>
  Either.gen(function* () {
    const loginPath = Login.pathOf(stored, site)
    const isNamed = Login.namesCredential(baseLogin, site)
    const hasOwnKey = isNamed && site.settings.token_file === undefined
    const logins = hasOwnKey ? {} : loginsIn(found.texts?.get(loginPath))
    const settings = yield* Settings.read(site, found, Settings.files(site))
    const variables = Login.accountVariables(baseLogin, site)
    const sources: Sources = { site, found, settings, logins, variables, isNamed }

    const { provider, model } = chooseModel(sources)
    if (model !== undefined && providerOf(model) === undefined)
      return yield* Either.left(noProviderInModel)
    if (provider === undefined) return yield* Either.left(noSignIn(sources, provider))
    const chosen = chooseCredential(sources, provider)
    if (chosen.store === "none" && !mayNeedNoKey(sources, provider))
      return yield* Either.left(noSignIn(sources, provider))
    if (chosen.store === "token_file" && Record.some(logins, ({ type }) => type === "wellknown")) {
      const setting = `an organisation's login in ${loginPath}`
      return yield* UserSettings.refuse(setting, "whose server may add tools and plugins")
    }

    const description = describe(settings, provider, chosen)
    const exported = { ...Variables.exported(site), ...variables }
    const mentioned = Settings.variablesIn(description).map(
      (name) => [name, exported[name]] as const,
    )
    const catalog = Settings.catalogFile(site)
    return {
      ...chosen,
      env: { ...Object.fromEntries(mentioned), ...chosen.env },
      settings: {
        provider,
        description: JSON.stringify(description),
        ...(model !== undefined && { model }),
        ...(found.present.has(catalog) && { catalog }),
      } satisfies Chosen,
    }
  })

export const login: Login.Login = {
  ...baseLogin,
  choice: {
    credentialPaths: (site) => [Settings.catalogFile(site)],
    filesToRead: (site) => [
      Login.pathOf(stored, site),
      Settings.recentModelsFile(site),
      ...Settings.files(site),
    ],
    access,
  },
}

/** The settings that hold OpenCode to the provider of `access`, and to the lane's server. */
export const providerSettings = ({ settings: { base_url } }: Site, access: Access): JsonObject => {
  const { provider, model, description = "" } = chosenIn(access)
  if (provider === undefined) return {}
  const url = base_url?.replace(/\/+$/, "")
  const version = provider === "google" ? "v1beta" : "v1"
  const server = url && {
    options: { baseURL: /\/v\d\w*(?:\/|$)/.test(url) ? url : `${url}/${version}` },
  }
  return {
    enabled_providers: [provider],
    provider: { [provider]: Settings.merge(parseObject(description) ?? {}, server || {}) },
    ...(model !== undefined && { model }),
  }
}
