// The clouds through which Claude Code can reach its models, and which of the user's variables and
// folders each one needs.
import { googleCloud } from "../define/Login.js"
import type { cli } from "./Facts.js"

export interface Cloud {
  readonly name: string
  /** The variables that choose its account, region and endpoint. */
  readonly variables: ReadonlyArray<RegExp>
  /** Those of the variables that say whose account it is. */
  readonly identity: RegExp
  /** The folder, under a home, in which the cloud's own tools store a login. */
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
    googleCloud.variables,
    /^ANTHROPIC_(?:VERTEX|GOOGLE_CLOUD)_/,
    /^(?:CLOUD_ML_REGION$|VERTEX_REGION_)/,
  ],
  identity: /^GOOGLE_APPLICATION_CREDENTIALS$/,
  folder: googleCloud.folder,
}

const azure: Cloud = {
  name: "Microsoft Foundry",
  variables: [/^ANTHROPIC_FOUNDRY_/, /^(?:AZURE|IDENTITY|MSI)_/],
  identity: /^ANTHROPIC_FOUNDRY_(?:API_KEY|AUTH_TOKEN|RESOURCE|BASE_URL)$|^AZURE_CLIENT_ID$/,
  folder: ".azure",
}

/** A variable that makes Claude Code use a cloud. */
export type Switch = (typeof cli.cloudSwitches)[number]

export const bySwitch: Readonly<Record<Switch, Cloud>> = {
  CLAUDE_CODE_USE_BEDROCK: aws,
  CLAUDE_CODE_USE_FOUNDRY: azure,
  CLAUDE_CODE_USE_ANTHROPIC_AWS: aws,
  CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: google,
  CLAUDE_CODE_USE_MANTLE: aws,
  CLAUDE_CODE_USE_VERTEX: google,
}

/** Every cloud also needs the switches themselves, and those that skip its authentication. */
export const commonVariables: ReadonlyArray<RegExp> = [
  /^CLAUDE_CODE_USE_(?:BEDROCK|MANTLE|FOUNDRY|VERTEX|ANTHROPIC_\w+)$/,
  /^CLAUDE_CODE_SKIP_\w+_AUTH$/,
]

/** A cloud or a gateway has its own names for the models. */
export const modelNames: RegExp = /^ANTHROPIC_(?:\w+_)?MODEL(?:_AWS_REGION)?$/
