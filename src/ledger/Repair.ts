// What each fault is called, and the steps that mend it.
import * as Sh from "../core/Sh.js"
import * as Failures from "../lanes/Failures.js"
import * as Incident from "./Incident.js"
import type { Member } from "./Roster.js"
import * as Text from "./Text.js"

/** What to do, then the commands that do it. */
type Step = readonly [what: string, ...commands: ReadonlyArray<string>]

interface Remedy {
  readonly title: string
  readonly steps: ReadonlyArray<Step>
}

const wordOf = (text: string) => Sh.word(Text.name(text))

/** The command that proves the repair of `cause`, and writes that success to our ledger. Some incidents have none. */
export const proofOf = (lane: Member, cause: string): string | undefined => {
  const name = wordOf(lane.name)
  if (Incident.proofNeeded(lane, cause) === "probe") return `lanekeeper probe --lane ${name}`
  if (lane.runnable) return `lanekeeper preflight --lane ${name} --deep`
  return Incident.isIncident(cause)
    ? undefined
    : `lanekeeper exec --lane ${name} -- <the command that failed>`
}

const lastStep = (lane: Member, cause: string): Step => {
  const command = proofOf(lane, cause)
  if (command === undefined)
    return ["No command can prove this repair. The finding ends when it is older than --since."]
  return Incident.isIncident(cause)
    ? [
        "Close the finding with this check. An ordinary run that succeeds does not close it.",
        command,
      ]
    : ["Prove the repair with one real answer:", command]
}

const wslSteps = ({ cli, program }: Member): ReadonlyArray<Step> => {
  const inside = "wsl -d Ubuntu -u root --"
  const node =
    "apt-get update && apt-get install -y curl ca-certificates && " +
    "curl -fsSL https://deb.nodesource.com/setup_22.x | bash - && apt-get install -y nodejs"
  const install: Step = cli?.install
    ? [
        `Install Node.js and ${cli.program} inside it:`,
        `${inside} bash -lc "${node} && ${cli.install}"`,
      ]
    : [`Install ${wordOf(program)} inside it.`]
  const signIn =
    "Sign in inside the distribution. Never copy a credential file in: its refresh token works only once."
  return [
    ["See which distributions WSL has:", "wsl -l -q"],
    [
      "If there is none, install one. Where WSL itself is installed, that needs no restart:",
      "wsl --install -d Ubuntu --no-launch",
    ],
    install,
    cli ? [signIn, `${inside} ${cli.signIn}`] : [signIn],
    [
      "Open a shell there for the last step: lanekeeper launches lanes inside WSL only.",
      "wsl -d Ubuntu -u root",
    ],
  ]
}

const signInStep = ({ name, cli, signIn }: Member): Step => {
  if (cli === undefined) return [`Sign in to ${wordOf(name)} again, or replace its API key.`]
  if (signIn === undefined)
    return [`Replace the key or the cloud credentials that lanes.${wordOf(name)} names.`]
  return [
    "Sign in, in your own terminal. If the lane uses an API key, replace the key instead.",
    Text.plain(signIn),
  ]
}

const remedyOf = (lane: Member, cause: string, words: string): Remedy => {
  const { cli } = lane
  const [name, program] = [wordOf(lane.name), wordOf(lane.program)]
  const install = (what: string): Step => (cli?.install ? [`${what}:`, cli.install] : [`${what}.`])
  const onPath: Step = [
    `Check that the failing job can start it. PATH is short under cron: extend it, or set lanes.${name}.bin.`,
    `${program} --version`,
  ]
  const signIn = signInStep(lane)
  const restoreVersion: Step = [
    `If ${program} was upgraded, go back to a version that passed the probe, and pin it:`,
    `lanekeeper pin --lane ${name}`,
  ]
  const sweep: Step = ["End and remove whatever else the run left:", "lanekeeper sweep"]

  switch (cause.endsWith("_not_found") ? "not_found" : cause) {
    case "not_found":
      return { title: "Its program was not found", steps: [install(`Install ${program}`), onPath] }
    case "runtime_missing":
      return Failures.isAboutWsl(words)
        ? { title: "Its WSL distribution is missing", steps: wslSteps(lane) }
        : {
            title: "Its program or runtime is missing",
            steps: [install(`Install ${program} and what it runs on`), onPath],
          }
    case "spawn_failed":
    case "canary_failed":
      return {
        title: "Its program cannot start",
        steps: [
          [`Make ${program} executable for the job's user.`],
          install("Reinstall it if it is damaged"),
          onPath,
        ],
      }
    case "auth_required":
      return { title: "Signed out", steps: [signIn] }
    case "auth_canary_timeout":
    case "startup_hang":
      return {
        title: "No sign of life: signed out, or hung",
        steps: [signIn, install("If it still hangs, reinstall it")],
      }
    case "keyring_unavailable":
    case "keyring_timeout":
      return {
        title: "Its keyring cannot be read",
        steps: [["Unlock the keyring for the job's session."], signIn],
      }
    case "sign_in_unsupported":
      return {
        title: "It cannot use the sign-in of your own CLI",
        steps: [
          ["See which setting chooses that sign-in:", `lanekeeper preflight --lane ${name}`],
          [
            `Give lanes.${name} a key of its own with pass_env, or name a stored login in its token_file.`,
          ],
        ],
      }
    case "credits_depleted":
      return {
        title: "Out of credits",
        steps: [[`Add credits to the account of ${name}, or give it one that has some.`]],
      }
    case "account_ineligible":
      return {
        title: "Its account is not eligible",
        steps: [
          [
            "Verify the account, or change to an eligible account or API key. Signing in again will not help.",
          ],
        ],
      }
    case "model_invalid":
      return {
        title: "Its model is unknown",
        steps: [[`Give --model or lanes.${name}.model one that the account has.`]],
      }
    case "version_drift":
      return {
        title: "Its program is too old, or not the pinned one",
        steps: [
          install(`Go back to the pinned ${program}, or upgrade it`),
          [
            "If you keep a new version, pin it and test its isolation:",
            `lanekeeper pin --lane ${name}`,
            `lanekeeper probe --lane ${name}`,
          ],
        ],
      }
    case "tool_ran":
      return {
        title: "A tool ran in a run that must have none",
        steps: [
          [`Give ${name} no page or prompt from anyone else until the last step passes.`],
          [
            "The tool ran as the job's user. Look for files that it changed, and replace the keys that it could read.",
          ],
          restoreVersion,
        ],
      }
    case "isolation_unproven":
      return {
        title: "A run cannot be shown to have been tool-less",
        steps: [
          [`Give ${name} no page or prompt from anyone else until the last step passes.`],
          restoreVersion,
        ],
      }
    case "deny_profile_invalid":
      return {
        title: "The profile that takes away its tools is not whole",
        steps: [
          [
            "Find what else writes in TMPDIR, and which machine-wide settings add tools or servers.",
          ],
          restoreVersion,
        ],
      }
    case "cleanup_survivor":
      return {
        title: "A process outlived its run",
        steps: [
          [
            "Look up the pid in the message. If it is still the run's, end it as the user that owns it.",
          ],
          sweep,
        ],
      }
    case "cleanup_unverified":
      return {
        title: "The cleanup of a run cannot be verified",
        steps: [
          [
            "Mend the cause in the message, and look for processes of the run that are still there.",
          ],
          sweep,
        ],
      }
    case "credential_not_saved":
      return {
        title: "A refreshed token was not saved",
        steps: [
          [
            "Make the login file and its folder writable for the job's user, and check that the disk has room.",
          ],
          [
            "The message says where the new token was kept. Put it into the login file, whose own token may be spent.",
          ],
          [`If that file is gone, sign in to ${name} again.`],
        ],
      }
    case "quota":
      return {
        title: "Its quota is spent",
        steps: [
          ["Wait for the reset. If it is spent often, send the lane less, or raise its plan."],
        ],
      }
    case "rate_limited":
    case "capacity":
      return {
        title: "Its server turns requests away",
        steps: [
          [`Wait and retry. If it lasts, lower lanes.${name}.concurrency, or change the model.`],
        ],
      }
    case "network":
      return {
        title: "Its server cannot be reached",
        steps: [["Check the network, the proxy variables and the lane's base URL."]],
      }
    default:
      return {
        title: "It fails for no known cause",
        steps: [[`Run the failing job by hand, read what ${name} prints, and mend that.`], onPath],
      }
  }
}

/** A fault's title, and numbered steps that end with the command that proves the repair. */
export const of = (
  lane: Member,
  cause: string,
  words: string,
  notes: ReadonlyArray<string> = [],
) => {
  const { title, steps } = remedyOf(lane, cause, words)
  const all: ReadonlyArray<Step> = [
    ...steps,
    ...notes.map((note): Step => [note]),
    lastStep(lane, cause),
  ]
  const lines = all.flatMap(([what, ...commands], index) => [
    `${index + 1}. ${what}`,
    ...commands.map((command) => `     ${command}`),
  ])
  return { title, task: lines.join("\n") }
}
