// The files that make Codex tool-less. Its settings cannot remove `apply_patch`, which each model's
// entry in the catalog grants, so a run also gets a catalog of its own.
import * as Path from "node:path"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { HomeContext } from "../define/Define.js"

const Model = Schema.Struct(
  { slug: Schema.String },
  Schema.Record({ key: Schema.String, value: Schema.Unknown }),
)

const decodeCatalog = Decode.json(Schema.Struct({ models: Schema.NonEmptyArray(Model) }))

const noTools = {
  tool_mode: undefined,
  multi_agent_version: undefined,
  multi_agent_reasoning_effort: undefined,
  apply_patch_tool_type: null,
  shell_type: "disabled",
  experimental_supported_tools: [],
  supports_search_tool: false,
}

/** Rewrites a catalog so that none of its models has a tool. */
export const removeTools = (catalog: string): Option.Option<string> =>
  Option.map(decodeCatalog(catalog), ({ models }) => {
    const toolLess = models.map((model) => ({ ...model, ...noTools }))
    return JSON.stringify({ models: toolLess })
  })

type Settings = Readonly<Record<string, unknown>>

const fixedSettings: Settings = {
  check_for_update_on_startup: false,
  cli_auth_credentials_store: "file",
  "analytics.enabled": false,
  "feedback.enabled": false,
  "otel.metrics_exporter": "none",
  web_search: "disabled",
  project_doc_max_bytes: 0,
  project_root_markers: [],
  approval_policy: "never",
  "agents.enabled": false,
  "tools.experimental_request_user_input.enabled": false,
  "skills.include_instructions": false,
  "skills.bundled.enabled": false,
}

const unwantedFeatures = [
  "plugins",
  "remote_plugin",
  "apps",
  "daemon_auto_start",
  "daemon_updates",
  "enable_request_compression",
  "shell_tool",
  "unified_exec",
  "view_image",
  "goals",
  "image_generation",
  "hooks",
  "sleep_tool",
  "tool_suggest",
  "shell_snapshot",
  // With this one and no tools, Codex sends its instructions twice.
  "incremental_tools",
]

/**
 * Codex refuses to start if its settings name a feature that this build lacks, so only the listed
 * ones are turned off. If the list is missing or makes no sense, all of them are.
 */
const featureSettings = (featureList = ""): Settings => {
  const listed = new Set(featureList.match(/^\w+/gm))
  const present = unwantedFeatures.filter((name) => listed.has(name))
  const names = present.length > 0 ? present : unwantedFeatures
  return Object.fromEntries(names.map((name) => [`features.${name}`, false]))
}

/**
 * A gateway gets a provider of our own, because the built-in provider spends seconds on a WebSocket
 * that few gateways have.
 */
export const gateway = (url: string): Settings & { readonly model_providers: Settings } => {
  const origin = url.replace(/(?:\/v1)?\/*$/, "")
  const provider = { name: "gateway", base_url: `${origin}/v1`, wire_api: "responses" }
  return {
    chatgpt_base_url: `${origin}/backend-api/`,
    model_provider: "gateway",
    model_providers: { gateway: { ...provider, requires_openai_auth: true } },
  }
}

/** TOML writes these values exactly as JSON does, and a table's keys after its name and a dot. */
const toToml = (settings: Settings, prefix = ""): string =>
  Object.entries(settings)
    .map(([key, value]) =>
      Predicate.isRecord(value)
        ? toToml(value, `${prefix}${key}.`)
        : `${prefix}${key} = ${JSON.stringify(value)}\n`,
    )
    .join("")

const configFile = ".codex/config.toml"
const catalogFile = "catalog.json"
const systemFile = "system.md"
export const schemaFile = "schema.json"

export const files = (setting: HomeContext): Record<string, string> => {
  const { home, access, catalog, features, system, effort, schema } = setting
  const { base_url } = setting.settings
  const config = {
    ...fixedSettings,
    ...featureSettings(features),
    ...(base_url === undefined ? access.settings : gateway(base_url)),
    ...(catalog !== undefined && { model_catalog_json: Path.join(home, catalogFile) }),
    ...(system !== undefined && {
      model_instructions_file: Path.join(home, systemFile),
      include_permissions_instructions: false,
      include_collaboration_mode_instructions: false,
    }),
    ...(effort !== undefined && { model_reasoning_effort: effort }),
  }
  const texts = {
    [configFile]: toToml(config),
    [catalogFile]: catalog,
    [systemFile]: system,
    [schemaFile]: schema && JSON.stringify(schema),
  }
  return Record.filter(texts, Predicate.isString)
}
