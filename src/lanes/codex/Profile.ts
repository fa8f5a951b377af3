// The files that make Codex tool-less. Its settings alone leave `apply_patch`, which each model's own entry grants.
import * as Path from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { Setting } from "../define/Define.js"

const decodeCatalog = Decode.json(
  Schema.Struct({
    models: Schema.NonEmptyArray(
      Schema.Struct(
        { slug: Schema.String },
        Schema.Record({ key: Schema.String, value: Schema.Unknown }),
      ),
    ),
  }),
)

const unarmed = {
  tool_mode: undefined,
  multi_agent_version: undefined,
  multi_agent_reasoning_effort: undefined,
  apply_patch_tool_type: null,
  shell_type: "disabled",
  experimental_supported_tools: [],
  supports_search_tool: false,
}

export const disarm = (listed: string): Option.Option<string> =>
  Option.map(decodeCatalog(listed), ({ models }) =>
    JSON.stringify({ models: models.map((model) => ({ ...model, ...unarmed })) }),
  )

const features = [
  ...[
    "plugins",
    "remote_plugin",
    "apps",
    "daemon_auto_start",
    "daemon_updates",
    "enable_request_compression",
  ],
  ...[
    "shell_tool",
    "unified_exec",
    "view_image",
    "goals",
    "image_generation",
    "hooks",
    "sleep_tool",
    "tool_suggest",
  ],
  "shell_snapshot",
]

const settings = {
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

/** A name that this build lacks would stop it. Without a list that makes sense, every name is kept. */
const featuresOff = (listed = "") => {
  const known = new Set(listed.match(/^\w+/gm))
  const present = features.filter((name) => known.has(name))
  return Object.fromEntries(
    (present.length > 0 ? present : features).map((name) => [`features.${name}`, false]),
  )
}

// A provider of our own, because the built-in one spends seconds on a WebSocket that few gateways have.
const gateway = (url: string) => {
  const origin = url.replace(/(?:\/v1)?\/*$/, "")
  return {
    chatgpt_base_url: `${origin}/backend-api/`,
    model_provider: "gateway",
    "model_providers.gateway.name": "gateway",
    "model_providers.gateway.base_url": `${origin}/v1`,
    "model_providers.gateway.wire_api": "responses",
    "model_providers.gateway.requires_openai_auth": true,
  }
}

/** JSON's spelling of these values is TOML's too. */
const toml = (values: object) =>
  Object.entries(values)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join("")

export const files = ({
  home,
  access,
  catalog,
  features,
  settings: { base_url },
}: Setting): Record<string, string> => ({
  ".codex/config.toml": toml({
    ...settings,
    ...featuresOff(features),
    ...(base_url === undefined ? access.settings : gateway(base_url)),
    ...(catalog !== undefined && { model_catalog_json: Path.join(home, "catalog.json") }),
  }),
  ...(catalog !== undefined && { "catalog.json": catalog }),
})
