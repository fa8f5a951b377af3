// Works out which programs a Bash or PowerShell command line runs, and whose exit code it has.
// This is not a full shell parser. It knows enough to tell `cat log` from `codex exec`.
import { isLauncher, programName } from "../ledger/KnownLanes.js"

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

/** One simple command: its own program, and the scripts that it substitutes or gives a shell. */
interface Command {
  readonly invocation?: Invocation
  readonly scripts: ReadonlyArray<string>
}

const readCommand = (quotedWords: ReadonlyArray<string>): Command => {
  const scripts = quotedWords.flatMap((word) => substitutionIn(word) ?? [])

  // PowerShell assigns with `$lines = Get-Content log`.
  const isAssignment = quotedWords[0]?.startsWith("$") && quotedWords[1] === "="
  const words = quotedWords.slice(isAssignment ? 2 : 0).map(unquote)
  const programAt = words.findIndex(isProgram)
  const leading = programAt < 0 ? words : words.slice(0, programAt)
  const program = words[programAt]

  // `node --test` runs tests without naming another program.
  if (leading.includes("--test"))
    return { invocation: { program: "node", args: ["test"] }, scripts: [] }
  if (program === undefined) return { scripts }
  if (startsInlineScript(leading)) return { scripts: [words.slice(programAt).join(" ")] }
  return {
    invocation: { program: programName(program), args: words.slice(programAt + 1) },
    scripts,
  }
}

const parseScript = (script: string, depth: number): ReadonlyArray<Invocation> => {
  if (depth > maxDepth) return []
  const code = withoutHereDocuments(script.slice(0, maxLength))
  return splitCommands(code)
    .map(readCommand)
    .flatMap(({ invocation, scripts }) => {
      const nested = scripts.flatMap((each) => parseScript(each, depth + 1))
      return invocation === undefined ? nested : [invocation, ...nested]
    })
}

export const parse = (commandLine: string): ReadonlyArray<Invocation> => parseScript(commandLine, 0)

/** A program whose failure would have been the whole line's. */
export interface ExitOwner {
  readonly invocation: Invocation
  /** Whether a pipe or a redirection feeds it. */
  readonly hasInput: boolean
}

/** With its words and comments blanked out, a script shows no operator that is only quoted. */
const operatorsOf = (code: string): string =>
  code.replace(token, (text: string, word: string | undefined) => {
    if (text.startsWith("#") || text === "}") return " ".repeat(text.length)
    return word === undefined ? text : "w".repeat(text.length)
  })

/** The exit code of whatever stands before one of these is lost. */
const dropsExitCode = /\|\||[;\n]|(?<![&|])&(?!&)|\) *\|/g

/** This matches one stage of a pipeline, and captures the pipes before and after it. */
const stage = /(?<=(\|&?)?)[^|&]+(?=(\|)?)/g

const ownersIn = (script: string, depth: number): ReadonlyArray<ExitOwner> => {
  if (depth > maxDepth) return []
  const code = withoutHereDocuments(script.slice(0, maxLength))
  const operators = operatorsOf(code)
  const end = Math.max(operators.lastIndexOf("w"), operators.lastIndexOf("&")) + 1
  const drop = Array.from(operators.slice(0, end).matchAll(dropsExitCode)).at(-1)
  const start = drop === undefined ? 0 : drop.index + drop[0].length
  const hasPipefail = /\bset -\w*o pipefail\b/.test(code)

  return Array.from(operators.slice(start, end).matchAll(stage)).flatMap((match) => {
    const [blanked, pipeBefore, pipeAfter] = match
    const text = code.slice(start + match.index, start + match.index + blanked.length)
    if ((pipeAfter !== undefined && !hasPipefail) || /^\s*! /.test(text)) return []
    const isFed = pipeBefore !== undefined
    const commands = splitCommands(text).map(readCommand)
    const command = commands.find(({ invocation, scripts }) => invocation || scripts.length > 0)
    if (command?.invocation === undefined) return ownersIn(command?.scripts.at(-1) ?? "", depth + 1)
    const { invocation } = command
    return [{ invocation, hasInput: isFed || invocation.args.some((word) => word.startsWith("<")) }]
  })
}

/** The programs that have succeeded if the line exits 0, such as `b` and `d` in `a; b && c | d`. */
export const exitOwners = (commandLine: string): ReadonlyArray<ExitOwner> =>
  ownersIn(commandLine, 0)
