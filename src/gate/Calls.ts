// What the programs of a command line are for: printing files, running tests, or calling lanes.
import { type KnownLanes, programName } from "../ledger/KnownLanes.js"
import type { Invocation } from "./CommandLine.js"

/** Makes a pattern that matches any one of these patterns, which white space separates. */
const anyOf = (patterns: string): RegExp => {
  const alternatives = patterns.trim().split(/\s+/).join("|")
  return new RegExp(`^(?:${alternatives})$`, "i")
}

const viewers = anyOf(`
  z?cat tac bat nl head tail less more [ezf]?grep rg ag sed g?awk jq yq cut sort uniq wc tr column
  diff strings iconv xxd od ls find fd tree git gh journalctl man
  type findstr dir Get-Content gc Select-String sls Get-ChildItem gci Import-Csv`)

/** Whether it prints stored text, in which an error is an old one. */
const isViewer = ({ program, args }: Invocation): boolean => {
  if (viewers.test(program)) return true
  if (/^(?:docker|podman|kubectl)$/.test(program)) return args.includes("logs")
  if (program !== "lanekeeper") return false
  return /^(?:--json )?(?:health|gate)\b|^[^-]*--help/.test(args.join(" "))
}

const utilities = anyOf(String.raw`
  cd pushd popd pwd echo printf true false : test \[\[? sleep export set read for done fi case esac
  tee date mkdir which stat file basename dirname
  \$.* Set-Location Write-\w+ Out-\w+ Format-\w+ \w+-Object Convert\w+-Json Test-Path`)

/** Whether it neither prints a file nor calls a lane. */
const isUtility = ({ program, args }: Invocation): boolean => {
  // `$CODEX exec` may well call a lane, but PowerShell's `$lines` does not.
  const runsVariable = program.startsWith("$") && args.some((word) => /^[\w-]/.test(word))
  return utilities.test(program) && !runsVariable
}

const mayCallLane = (invocation: Invocation): boolean =>
  !isUtility(invocation) && !isViewer(invocation)

const testRunners = anyOf(
  "vitest jest mocha pytest unittest rspec phpunit ctest tox bats Invoke-Pester",
)

const buildTools = /^(?:p?npm|yarn|node|go|cargo|make|dotnet|mvnw?|gradlew?|run)$/

const runsTests = ({ program, args }: Invocation): boolean => {
  if (testRunners.test(program)) return true
  const isTestTask = (word: string) => /^test(?::|$)/.test(word) || testRunners.test(word)
  return buildTools.test(program) && args.slice(0, 2).some(isTestTask)
}

/** A command line only prints stored text, only runs tests, or does work that may call a lane. */
export type Purpose = "viewing" | "testing" | "working"

export const purposeOf = (invocations: ReadonlyArray<Invocation>): Purpose => {
  const significant = invocations.filter((invocation) => !isUtility(invocation))
  if (significant.length === 0) return "working"
  const working = significant.filter((invocation) => !isViewer(invocation))
  if (working.length === 0) return "viewing"
  return working.every(runsTests) ? "testing" : "working"
}

/** The first program that may call a lane. Its name stands in for a lane that we do not know. */
export const mainProgram = (invocations: ReadonlyArray<Invocation>): string | undefined =>
  invocations.find(mayCallLane)?.program

const toPlainWords = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, " ")
    .trim()

/** Whether `name` stands in `text` as a word, or as a part of one such as `codex-do`. */
export const mentions = (text: string, name: string): boolean => {
  const plainName = toPlainWords(name)
  // A name in another script, such as Japanese, has no words to compare.
  if (plainName === "") return text.includes(name)
  return ` ${toPlainWords(text)} `.includes(` ${plainName} `)
}

/** Folders in the words are ignored, because the scripts of any lane may live under `.claude/`. */
export const lanesNamedIn = (
  words: ReadonlyArray<string>,
  lanes: KnownLanes,
): ReadonlyArray<string> => {
  const text = words.map(programName).join(" ")
  const named = lanes.filter(({ name, program }) => mentions(text, name) || mentions(text, program))
  return named.map(({ name }) => name)
}

/** The lanes that `--lane` or a program names. If there are none, those that an argument names. */
export const lanesCalledBy = (
  invocations: ReadonlyArray<Invocation>,
  lanes: KnownLanes,
): ReadonlyArray<string> => {
  const callers = invocations.filter(mayCallLane)
  const programs = callers.map(({ program }) => program)
  // An argument with white space in it is a prompt, which may mention any lane.
  const words = callers.flatMap(({ args }) => args).filter((word) => !/\s/.test(word))
  const laneFlags = words.join(" ").matchAll(/(?:^| )--lane[ =](\w[\w.-]*)/g)
  const flagged = Array.from(laneFlags, ([, name = ""]) => name)
  const certain = [...flagged, ...lanesNamedIn(programs, lanes)]
  return certain.length > 0 ? certain : lanesNamedIn(words, lanes)
}

export const isLanekeeper = ({ program }: Invocation): boolean => program === "lanekeeper"

const givesPrompt = /^(?:exec|e|run|review|-p|--print|--prompt(?:=.*)?)$|\s/s

const housekeeping = anyOf(`
  mcp auth login logout config plugins? extensions? skills? hooks agents models features sandbox
  update upgrade install doctor setup-token completion help apply -v --list-.*`)

/** The first such word decides, because the words after `mcp add` are another program's. */
const decidingWord = ({ args }: Invocation): string =>
  args.find((word) => housekeeping.test(word) || givesPrompt.test(word)) ?? ""

/** Whether it may give a lane work. `codex --version` and `claude auth status` exit 0 without any. */
export const mayAskLane = (call: Invocation, lanes: KnownLanes): boolean => {
  const has = (pattern: RegExp) => call.args.some((word) => pattern.test(word))
  if (has(/^(?:--help|-h|--version)$/)) return false
  if (isLanekeeper(call)) {
    return has(/^(?:run|delegate|summarize)$/) || (has(/^exec$/) && has(/^--lane\b/))
  }
  return lanesNamedIn([call.program], lanes).length > 0 && !housekeeping.test(decidingWord(call))
}

/** Whether its arguments say what the work is. Otherwise only its input can. */
export const namesWork = (call: Invocation): boolean =>
  isLanekeeper(call) || givesPrompt.test(decidingWord(call))

const silent = anyOf("cd pushd popd export set true : sleep mkdir tee")

/** Whether it adds nothing to the output, like the `tail -5` at the end of a pipe. */
const isSilent = ({ program, args }: Invocation): boolean => {
  const isFilter = /^(?:head|tail|cat)$/.test(program) && args.every((word) => /^[-+\d]/.test(word))
  return isFilter || silent.test(program)
}

/** The programs that print, from the first one that may call a lane. */
export const printers = (invocations: ReadonlyArray<Invocation>): ReadonlyArray<Invocation> => {
  const first = Math.max(0, invocations.findIndex(mayCallLane))
  return invocations.slice(first).filter((invocation) => !isSilent(invocation))
}
