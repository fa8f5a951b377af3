// What a command line is for: showing stored text, running tests, or perhaps calling a lane.
import { bareName, type Roster } from "../ledger/Roster.js"
import type { Invocation } from "./Shell.js"

const anyOf = (words: string) => new RegExp(`^(?:${words.trim().split(/\s+/).join("|")})$`, "i")

const printers = anyOf(`
  z?cat tac bat nl head tail less more [ezf]?grep rg ag sed g?awk jq yq cut sort uniq wc tr column diff strings iconv
  xxd od ls find fd tree git gh journalctl man
  type findstr dir Get-Content gc Select-String sls Get-ChildItem gci Import-Csv`)

/** They neither show a file nor call a lane. */
const bystanders = anyOf(String.raw`
  cd pushd popd pwd echo printf true false : test \[\[? sleep export set read for done fi case esac tee date mkdir
  which stat file basename dirname \$.* Set-Location Write-\w+ Out-\w+ Format-\w+ \w+-Object Convert\w+-Json Test-Path`)

const shows = ({ program, args }: Invocation) =>
  printers.test(program) ||
  (/^(?:docker|podman|kubectl)$/.test(program) && args.includes("logs")) ||
  (program === "lanekeeper" && /^(?:--json )?(?:health|gate)\b|^[^-]*--help/.test(args.join(" ")))

const testRunners = anyOf(
  "vitest jest mocha pytest unittest rspec phpunit ctest tox bats Invoke-Pester",
)

const tests = ({ program, args }: Invocation) =>
  testRunners.test(program) ||
  (/^(?:p?npm|yarn|node|go|cargo|make|dotnet|mvnw?|gradlew?|run)$/.test(program) &&
    args.slice(0, 2).some((word) => /^test(?::|$)/.test(word) || testRunners.test(word)))

/** `$CODEX exec` may well call a lane, where PowerShell's `$lines` does not. */
const standsBy = ({ program, args }: Invocation) =>
  bystanders.test(program) && !(program.startsWith("$") && args.some((word) => /^[\w-]/.test(word)))

export const purposeOf = (
  invocations: ReadonlyArray<Invocation>,
): "printing" | "testing" | "working" => {
  const active = invocations.filter((invocation) => !standsBy(invocation))
  const working = active.filter((invocation) => !shows(invocation))
  if (working.length === 0) return active.length > 0 ? "printing" : "working"
  return working.every(tests) ? "testing" : "working"
}

/** What to call a lane that has no name of ours. */
export const programOf = (invocations: ReadonlyArray<Invocation>): string | undefined =>
  invocations.find((invocation) => !standsBy(invocation) && !shows(invocation))?.program

/** Whether `name` stands in `text` as a word, or as a part of one such as `codex-do`. */
export const mentions = (text: string, name: string): boolean => {
  const spaced = (words: string) =>
    ` ${words
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, " ")
      .trim()} `
  return spaced(name).trim() === "" ? text.includes(name) : spaced(text).includes(spaced(name))
}

/** The lanes that these words name. A folder names none: scripts for every lane live under `.claude/`. */
export const lanesAmong = (words: ReadonlyArray<string>, roster: Roster): ReadonlyArray<string> => {
  const text = words.map(bareName).join(" ")
  return roster
    .filter(({ name, program }) => mentions(text, name) || mentions(text, program))
    .map(({ name }) => name)
}

/** The lanes that a command line calls: those of `--lane` and those among its programs, else those among its words. */
export const lanesOf = (
  invocations: ReadonlyArray<Invocation>,
  roster: Roster,
): ReadonlyArray<string> => {
  const working = invocations.filter((invocation) => !shows(invocation) && !standsBy(invocation))
  const words = working.flatMap(({ args }) => args).filter((word) => !/\s/.test(word))
  const flagged = Array.from(
    words.join(" ").matchAll(/(?:^| )--lane[ =](\w[\w.-]*)/g),
    ([, name = ""]) => name,
  )
  const programs = working.map(({ program }) => program)
  const certain = [...flagged, ...lanesAmong(programs, roster)]
  return certain.length > 0 ? certain : lanesAmong(words, roster)
}
