// The programs that a Bash or PowerShell command line runs. Not a shell: enough of one to tell `cat log` from `codex`.
import { bareName, launchers } from "../ledger/Roster.js"

export interface Invocation {
  /** Without its folder and extension, and past any `sudo`, `timeout` or `node`. */
  readonly program: string
  readonly args: ReadonlyArray<string>
}

/** Further on, a command line is the text of some file or prompt. */
const maxLength = 256 * 1024

const withoutHereDocuments = (text: string): string => {
  const lines = text.replace(/\\\r?\n/g, " ").split("\n")
  const lastAt = new Map(lines.map((line, at) => [line.trim(), at]))
  let terminator: string | undefined
  const isCode = (line: string, at: number) => {
    if (terminator !== undefined) {
      if (line.trim() === terminator) terminator = undefined
      return false
    }
    const word = /(?<!<)<<-? ?['"\\]?([A-Za-z_]\w*)/.exec(line)?.[1]
    // What nothing ends is a shift, or part of a prompt.
    if (word !== undefined && (lastAt.get(word) ?? 0) > at) terminator = word
    return true
  }
  return lines.filter(isCode).join("\n")
}

const quoted = String.raw`'[^']*'?|"(?:\\[^]|[^"\\])*"?`
const tokens = new RegExp(String.raw`#.*|((?:${quoted}|[<>]&|&>|\\[^]|[^\s;&|()\x60])+)|\n|\S`, "g")
const quotes = new RegExp(String.raw`${quoted}|\\['" ]`, "g")

const unquote = (word: string) =>
  word.replace(quotes, (part) =>
    part.startsWith("\\")
      ? part.slice(1)
      : part.slice(1, part.endsWith(part.charAt(0)) ? -1 : undefined),
  )

/** The words of each simple command, still quoted. */
const split = (text: string): ReadonlyArray<ReadonlyArray<string>> => {
  const commands: Array<Array<string>> = [[]]
  for (const [, word] of text.matchAll(tokens)) {
    if (word === undefined) commands.push([])
    else commands.at(-1)?.push(word)
  }
  return commands
}

const prefix =
  /^(?:\w+=.*|-.*|[\d.]+[smh]?|\d*[<>].*|[!{}$]|if|then|elif|else|do|while|until|sudo|time|timeout|nohup|nice|command|exec|xargs)$/s

const substitution = /^[^']*?"[^$]*\$\((.*)\)/s

const invocationsOf = (raw: ReadonlyArray<string>, depth: number): ReadonlyArray<Invocation> => {
  const nested = (text: string | undefined) =>
    text === undefined || depth >= 3 ? [] : parse(text, depth + 1)
  const substituted = raw.flatMap((word) =>
    word.includes("$(") ? nested(substitution.exec(word.slice(0, 2000))?.[1]) : [],
  )
  // PowerShell assigns with `$lines = Get-Content log`.
  const words = raw.slice(raw[0]?.startsWith("$") && raw[1] === "=" ? 2 : 0).map(unquote)
  const start = words.findIndex(
    (word) => !prefix.test(word) && !/^\/[a-z]$/i.test(word) && !launchers.test(bareName(word)),
  )
  const [before, name] = [start < 0 ? words : words.slice(0, start), words[start]]
  // `node --test` names no program but itself.
  if (before.includes("--test")) return [{ program: "node", args: ["test"] }]
  if (name === undefined) return substituted
  const isScript =
    before.some((word) => /sh$|^(?:powershell|cmd)$/i.test(bareName(word))) &&
    /^(?:-l?c|-Command|\/c)$/i.test(before.at(-1) ?? "")
  if (isScript) return nested(words.slice(start).join(" "))
  return [{ program: bareName(name), args: words.slice(start + 1) }, ...substituted]
}

export const parse = (text: string, depth = 0): ReadonlyArray<Invocation> =>
  split(withoutHereDocuments(text.slice(0, maxLength))).flatMap((words) =>
    invocationsOf(words, depth),
  )
