// The steps that repair each subreason. They stand in place of the steps of its reason.
import type { Subreason } from "../core/Subreasons.js"
import type { KnownLane } from "./KnownLanes.js"
import { install, nameOf, programOf, type Step, type StepsFor, signIn, step } from "./Steps.js"

const inWsl = "wsl -d Ubuntu -u root --"

const installNode =
  "apt-get update && apt-get install -y curl ca-certificates && " +
  "curl -fsSL https://deb.nodesource.com/setup_22.x | bash - && apt-get install -y nodejs"

const wslMissing: StepsFor = (lane) => {
  const { cli } = lane
  const installInside = cli?.install
    ? step(
        `Install Node.js and ${cli.program} inside it:`,
        `${inWsl} bash -lc "${installNode} && ${cli.install}"`,
      )
    : step(`Install ${programOf(lane)} inside it.`)
  const signInCommands = cli ? [`${inWsl} ${cli.signIn}`] : []
  return [
    step("See which distributions WSL has:", "wsl -l -q"),
    step(
      "If there is none, install one. Where WSL itself is installed, that needs no restart:",
      "wsl --install -d Ubuntu --no-launch",
    ),
    installInside,
    step(
      "Sign in inside the distribution. Never copy a credential file in: its refresh token works only once.",
      ...signInCommands,
    ),
    step(
      "Open a shell there for the last step: lanekeeper launches lanes inside WSL only.",
      "wsl -d Ubuntu -u root",
    ),
  ]
}

const trustNewVersion = (lane: KnownLane): Step =>
  step(
    "Test a new version's isolation. If the lane has a pin, renew that first:",
    `lanekeeper pin --lane ${nameOf(lane)}`,
    `lanekeeper probe --lane ${nameOf(lane)}`,
  )

export const bySubreason: Record<Subreason, StepsFor> = {
  key_leaked: (lane) => [
    step("Revoke the key, find where it was published, and check what it was used for."),
    step(`Make a new key, and give it to ${nameOf(lane)}.`),
  ],
  access_denied: (lane) => [
    step("Check that the account or key may use this model, this project and this region."),
    step("If a VPN, a proxy or a gateway is on the way, check that it lets the request through."),
    signIn(lane),
  ],
  account_disabled: (lane) => [
    step("Ask the organisation's administrator or the vendor to enable it, or renew the plan."),
    step(
      `Or give ${nameOf(lane)} another account. A forgotten API key in the environment outranks a login, so unset it.`,
    ),
  ],
  spend_cap: (lane) => [
    step(
      `Raise the spending limit of the account of ${nameOf(lane)}, add credits, or ask its administrator to.`,
    ),
  ],
  no_allowance: (lane) => [
    step(
      `Waiting will not help. Turn on billing for the project, or give --model or lanes.${nameOf(lane)}.model one that the plan includes.`,
    ),
  ],
  model_quota: (lane) => [
    step(`Wait for the reset, or give --model or lanes.${nameOf(lane)}.model another model.`),
  ],
  cli_too_old: (lane) => [
    install(lane, `Choose another model, or upgrade ${programOf(lane)}`),
    trustNewVersion(lane),
  ],

  version_refused: (lane) => [
    install(
      lane,
      `Install a version of ${programOf(lane)} that is accepted, which is usually the newest`,
    ),
    trustNewVersion(lane),
  ],
  as_root: (lane) => [
    step(
      `Run the job as a user other than root, or drop the flag that makes ${programOf(lane)} skip its permission checks.`,
    ),
  ],
  untrusted_folder: (lane) => [
    step(
      `Run the job in a folder that ${programOf(lane)} trusts. If you trust this one, add the flag that the message names.`,
    ),
  ],
  managed_settings: (lane) => [
    step(
      `This machine's managed settings rule out how ${programOf(lane)} is started. Ask their administrator, or run the lane on another machine.`,
    ),
  ],

  proxy_refused: () => [
    step(
      "Put the proxy's user and password into HTTPS_PROXY, as in http://USER:PASSWORD@HOST:PORT, or list the server in NO_PROXY.",
    ),
    step("Check that the proxy allows the model's server."),
  ],
  tls_failed: () => [
    step(
      "If a proxy inspects TLS, put the path of its CA certificate into NODE_EXTRA_CA_CERTS and SSL_CERT_FILE.",
    ),
    step(
      "Check this machine's clock, and that the lane's base URL and HTTPS_PROXY have the right scheme.",
    ),
  ],

  wsl_missing: wslMissing,
}
