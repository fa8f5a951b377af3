// Works out what a Bash or PowerShell command line does: which programs it runs, and which lanes it
// calls. This is not a full shell parser. It knows enough to tell `cat log` from `codex exec`.
import { isLauncher, type KnownLanes, programName } from "../ledger/KnownLanes.js"

/** One program that a command line runs. */
export interface Invocation {
  /** The name without its folder and extension. Any `sudo`, `timeout` or `node` is skipped. */
  readonly program: string
  readonly args: ReadonlyArray<string>
}

/** Whatever stands further into a command line than this is the text of some file or prompt. */
const maxLength = 256 * 1024

/** How many levels of `bash -c` and `$(...)` are followed. */
const maxDepth = 3

const hereDocumentStart = /(?<!<)<<-? ?['"\\]?([A-Za-z_]\w*)/

const withoutHereDocuments = (text: string): string => {
  const lines = text.replace(/\\\r?\n/g, " ").split("\n")
  const lastIndexOfLine = new Map(lines.map((line, index) => [line.trim(), index]))
  const code: Array<string> = []
  let terminator: string | undefined
  for (const [index, line] of lines.entries()) {
    if (terminator !== undefined) {
      if (line.trim() === terminator) terminator = undefined
      continue
    }
    code.push(line)
    const word = hereDocumentStart.exec(line)?.[1]
    // A `<<` that no later line ends is a bit shift, or part of a prompt.
    if (word !== undefined && (lastIndexOfLine.get(word) ?? 0) > index) terminator = word
  }
  return code.join("\n")
}

const quoted = String.raw`'[^']*'?|"(?:\\[^]|[^"\\])*"?`
/** This matches a comment, a word or a separator, and captures only a word. */
const token = new RegExp(String.raw`#.*|((?:${quoted}|[<>]&|&>|\\[^]|[^\s;&|()\x60])+)|\n|\S`, "g")
const quotedOrEscaped = new RegExp(String.raw`${quoted}|\\['" ]`, "g")

const unquote = (word: string): string =>
  word.replace(quotedOrEscaped, (part) => {
    if (part.startsWith("\\")) return part.slice(1)
    const isClosed = part.endsWith(part.charAt(0))
    return isClosed ? part.slice(1, -1) : part.slice(1)
  })

/** Returns the words of each simple command, with their quotes still on. */
const splitCommands = (text: string): ReadonlyArray<ReadonlyArray<string>> => {
  const commands: Array<Array<string>> = [[]]
  for (const [, word] of text.matchAll(token)) {
    if (word === undefined) commands.push([])
    else commands.at(-1)?.push(word)
  }
  return commands
}

/** This matches an assignment, an option, a duration, a redirection, a keyword or a wrapper. */
const prefix =
  /^(?:\w+=.*|-.*|[\d.]+[smh]?|\d*[<>].*|[!{}$]|if|then|elif|else|do|while|until|sudo|time|timeout|nohup|nice|command|exec|xargs)$/s

const windowsOption = /^\/[a-z]$/i

const isProgram = (word: string): boolean =>
  !prefix.test(word) && !windowsOption.test(word) && !isLauncher(programName(word))

/** Whether these words, such as `bash -lc`, hand what follows them to a shell. */
const startsInlineScript = (words: ReadonlyArray<string>): boolean => {
  const hasShell = words.some((word) => /sh$|^(?:powershell|cmd)$/i.test(programName(word)))
  return hasShell && /^(?:-l?c|-Command|\/c)$/i.test(words.at(-1) ?? "")
}

const quotedSubstitution = /^[^']*?"[^$]*\$\((.*)\)/s

/** The script of a `"$(...)"` in the word. Without the quotes, it is split as a command anyway. */
const substitutionIn = (word: string): string | undefined =>
  word.includes("$(") ? quotedSubstitution.exec(word.slice(0, 2000))?.[1] : undefined

const parseCommand = (
  quotedWords: ReadonlyArray<string>,
  depth: number,
): ReadonlyArray<Invocation> => {
  const parseNested = (script: string | undefined) =>
    script === undefined || depth >= maxDepth ? [] : parseScript(script, depth + 1)
  const substituted = quotedWords.flatMap((word) => parseNested(substitutionIn(word)))

  // PowerShell assigns with `$lines = Get-Content log`.
  const isAssignment = quotedWords[0]?.startsWith("$") && quotedWords[1] === "="
  const words = quotedWords.slice(isAssignment ? 2 : 0).map(unquote)
  const programAt = words.findIndex(isProgram)
  const leading = programAt < 0 ? words : words.slice(0, programAt)
  const program = words[programAt]

  // `node --test` runs tests without naming another program.
  if (leading.includes("--test")) return [{ program: "node", args: ["test"] }]
  if (program === undefined) return substituted
  if (startsInlineScript(leading)) return parseNested(words.slice(programAt).join(" "))
  return [{ program: programName(program), args: words.slice(programAt + 1) }, ...substituted]
}

const parseScript = (script: string, depth: number): ReadonlyArray<Invocation> => {
  const code = withoutHereDocuments(script.slice(0, maxLength))
  return splitCommands(code).flatMap((words) => parseCommand(words, depth))
}

export const parse = (commandLine: string): ReadonlyArray<Invocation> => parseScript(commandLine, 0)

/** How the commands of a line are joined, which says whose exit code the line has. */
export interface Flow {
  /** Whether it has `||`. */
  readonly hasAlternative: boolean
  /** Whether it has `&`, after which the shell does not wait for the command. */
  readonly hasBackgroundJob: boolean
  /** The programs after the last `||`, or all of them. */
  readonly lastAlternative: ReadonlyArray<Invocation>
}

export const flowOf = (commandLine: string): Flow => {
  const code = withoutHereDocuments(commandLine.slice(0, maxLength))
  // With its words blanked out, the line shows no operator that is only quoted.
  const operators = code.replace(token, (text) =>
    text.length > 1 ? "w".repeat(text.length) : text,
  )
  const lastOr = operators.lastIndexOf("||")
  return {
    hasAlternative: lastOr >= 0,
    // PowerShell's `& program` starts with the sign, and waits.
    hasBackgroundJob: /w *&(?!&)/.test(operators),
    lastAlternative: parse(code.slice(Math.max(0, lastOr))),
  }
}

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
