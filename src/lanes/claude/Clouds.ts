// The clouds through which Claude Code can reach its models, and what of the user's each needs.
import * as GoogleCloud from "../GoogleCloud.js"
import type * as Programs from "../Programs.js"

export interface Cloud {
  readonly name: string
  /** The variables that choose its account, region and endpoint. */
  readonly variables: ReadonlyArray<RegExp>
  /** Those of them that say whose account it is. */
  readonly identity: RegExp
  /** The folder, from a home, in which its own tools keep a login. */
  readonly folder: string
  /** The setting that makes Claude Code get credentials from a command. */
  readonly helper?: "awsCredentialExport"
}

const aws: Cloud = {
  name: "AWS",
  variables: [/^AWS_/, /^ANTHROPIC_(?:AWS|BEDROCK)_/],
  identity: /^AWS_(?:PROFILE|ACCESS_KEY_ID|BEARER_TOKEN_BEDROCK|ROLE_ARN)$|^ANTHROPIC_AWS_API_KEY$/,
  folder: ".aws",
  helper: "awsCredentialExport",
}

const google: Cloud = {
  name: "Google Cloud",
  variables: [
    GoogleCloud.variables,
    /^ANTHROPIC_(?:VERTEX|GOOGLE_CLOUD)_/,
    /^(?:CLOUD_ML_REGION$|VERTEX_REGION_)/,
  ],
  identity: /^GOOGLE_APPLICATION_CREDENTIALS$/,
  folder: GoogleCloud.folder,
}

const azure: Cloud = {
  name: "Microsoft Foundry",
  variables: [/^ANTHROPIC_FOUNDRY_/, /^(?:AZURE|IDENTITY|MSI)_/],
  identity: /^ANTHROPIC_FOUNDRY_(?:API_KEY|AUTH_TOKEN|RESOURCE|BASE_URL)$|^AZURE_CLIENT_ID$/,
  folder: ".azure",
}

export const bySwitch: Readonly<
  Record<(typeof Programs.byKind.claude.cloudSwitches)[number], Cloud>
> = {
  CLAUDE_CODE_USE_BEDROCK: aws,
  CLAUDE_CODE_USE_FOUNDRY: azure,
  CLAUDE_CODE_USE_ANTHROPIC_AWS: aws,
  CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: google,
  CLAUDE_CODE_USE_MANTLE: aws,
  CLAUDE_CODE_USE_VERTEX: google,
}

/** What every cloud needs besides: the switches themselves. */
export const commonVariables: ReadonlyArray<RegExp> = [
  /^CLAUDE_CODE_USE_(?:BEDROCK|MANTLE|FOUNDRY|VERTEX|ANTHROPIC_\w+)$/,
  /^CLAUDE_CODE_SKIP_\w+_AUTH$/,
]

/** A cloud or a gateway has its own names for the models. */
export const modelNames = /^ANTHROPIC_(?:\w+_)?MODEL(?:_AWS_REGION)?$/
