// Reads the parts of the user's own OpenCode settings that choose a model and describe a provider.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import stripJsonComments from "strip-json-comments"
import * as Decode from "../../core/Decode.js"
import { asArray, asObject, asString, type JsonObject } from "../../core/LooseJson.js"
import { expand } from "../../core/Places.js"
import * as UserSettings from "../define/UserSettings.js"
import type { Found, Refusal, Site } from "../Lane.js"
import * as Variables from "../Variables.js"

/** OpenCode's folder under the one that an XDG variable names. */
const folderOf = (site: Site, variable: string, usual: string): string =>
  Path.join(expand(site.host, Variables.withLaneEnv(site)[variable] || `~/${usual}`), "opencode")

/** The files of settings that OpenCode looks for in a folder. */
export const filesIn = (folder: string): ReadonlyArray<string> =>
  ["opencode.json", "opencode.jsonc"].map((name) => Path.join(folder, name))

/** The user's files of settings. Each outranks those before it. */
export const files = (site: Site): ReadonlyArray<string> => {
  const folder = folderOf(site, "XDG_CONFIG_HOME", ".config")
  const { OPENCODE_CONFIG: file, OPENCODE_CONFIG_DIR: otherFolder } = Variables.withLaneEnv(site)
  return [
    Path.join(folder, "config.json"),
    ...filesIn(folder),
    ...(file ? [expand(site.host, file)] : []),
    ...filesIn(expand(site.host, "~/.opencode")),
    ...(otherFolder ? filesIn(expand(site.host, otherFolder)) : []),
  ]
}

/** The file that lists the models which the user has chosen lately. */
export const recentModelsFile = (site: Site): string =>
  Path.join(folderOf(site, "XDG_STATE_HOME", ".local/state"), "model.json")

/** The list of models that OpenCode has downloaded, which is newer than the one built into it. */
export const catalogFile = (site: Site): string =>
  Path.join(folderOf(site, "XDG_CACHE_HOME", ".cache"), "models.json")

const withVariables = (site: Site, text: string): string =>
  text.replace(/\{env:([^}]+)\}/g, (_, name) => Variables.withLaneEnv(site)[name] ?? "")

/** `{env:NAME}` may stand anywhere. Inside a string it is kept, because it may be a key. */
const parse = (site: Site, text: string): unknown =>
  JSON.parse(
    stripJsonComments(text, { trailingCommas: true }).replace(
      /"(?:[^"\\]|\\.)*"|(\{env:[^}]+\})/g,
      (token, unquoted) => (unquoted ? withVariables(site, token) : token),
    ),
  )

/** Merges as OpenCode does: objects key by key, and any other value as a whole. */
export const merge = (first: JsonObject, second: JsonObject): JsonObject =>
  Record.union(first, second, (a, b) =>
    Predicate.isRecord(a) && Predicate.isRecord(b) ? merge(a, b) : b,
  )

/** `{file:PATH}` stands for a file's text, and a run has another home and another folder. */
const withAbsoluteFiles = (site: Site, folder: string, settings: JsonObject): JsonObject => {
  const absolute = (path: string) => expand({ ...site.host, cwd: folder }, path)
  const text = JSON.stringify(settings, (_, value) =>
    Predicate.isString(value)
      ? value.replace(/\{file:([^}]+)\}/g, (_all, path) => `{file:${absolute(path)}}`)
      : value,
  )
  return asObject(JSON.parse(text))
}

const inlineVariable = "OPENCODE_CONFIG_CONTENT"

/** The settings in these files, merged, and last those in OpenCode's variable for settings. */
export const read = (
  site: Site,
  found: Found,
  paths: ReadonlyArray<string>,
): Either.Either<JsonObject, Refusal> => {
  const withInline: Found = {
    ...found,
    present: new Set([...found.present, inlineVariable]),
    texts: new Map(found.texts).set(
      inlineVariable,
      Variables.withLaneEnv(site)[inlineVariable] ?? "",
    ),
  }
  const each = [...paths, inlineVariable].map((path) =>
    Either.map(
      UserSettings.readWhole(withInline, path, (text) => parse(site, text)),
      (settings) => withAbsoluteFiles(site, expand(site.host, Path.dirname(path)), settings),
    ),
  )
  return Either.map(Either.all(each), (all) => all.reduce(merge, {}))
}

/** The model of the agent that OpenCode starts with, or else the settings' own. */
export const modelIn = (site: Site, settings: JsonObject): string | undefined => {
  const agent = asObject(asObject(settings.agent)[asString(settings.default_agent) || "build"])
  return withVariables(site, asString(agent.model) || asString(settings.model)) || undefined
}

/** Whether the settings leave this provider switched on. */
export const enables = (settings: JsonObject, provider: string): boolean =>
  !asArray(settings.disabled_providers).includes(provider) &&
  asArray(settings.enabled_providers ?? [provider]).includes(provider)

/** What the settings say of one provider. */
export const providerIn = (settings: JsonObject, provider: string): JsonObject =>
  asObject(asObject(settings.provider)[provider])

/** The provider's key in the settings, which outranks any other. It may be `{env:NAME}`. */
export const keyIn = (settings: JsonObject, provider: string): string =>
  asString(asObject(providerIn(settings, provider).options).apiKey)

/** The variables to which the settings refer as `{env:NAME}`. */
export const variablesIn = (settings: JsonObject): ReadonlyArray<string> =>
  Array.from(JSON.stringify(settings).matchAll(/\{env:(\w+)\}/g), ([, name = ""]) => name)

const decodeRecent = Decode.json(
  Schema.Struct({
    recent: Schema.Array(Schema.Struct({ providerID: Schema.String, modelID: Schema.String })),
  }),
)

/** The models that the user has chosen lately, the latest first. */
export const recentModels = (site: Site, { texts }: Found): ReadonlyArray<string> =>
  Option.match(decodeRecent(texts?.get(recentModelsFile(site)) ?? ""), {
    onNone: () => [],
    onSome: ({ recent }) => recent.map(({ providerID, modelID }) => `${providerID}/${modelID}`),
  })
