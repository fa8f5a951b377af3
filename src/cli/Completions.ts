// The completion scripts for bash, zsh and fish. Those of `@effect/cli` offer flags that we refuse,
// and offer no file for an argument. All three shells read a quoted word alike, as long as it has
// no backslash.
import * as Arr from "effect/Array"
import { quote } from "../core/Sh.js"
import type { CommandInfo } from "./Help.js"

interface Word {
  readonly name: string
  readonly description: string
  /** What a flag's value is called. `a|b` lists the choices. */
  readonly value?: string | undefined
}

/** A point in the command tree, and what may be typed next. */
interface Place {
  /** The command words so far, such as `lanekeeper wiki`. */
  readonly at: string
  readonly words: ReadonlyArray<Word>
  /** Whether any file may follow too, as an argument. */
  readonly files: boolean
}

const help: Word = { name: "--help", description: "Show how to use it" }
const rootFlags: ReadonlyArray<Word> = [
  { name: "--version", description: "Print the version" },
  { name: "--completions", description: "Print a shell's completions", value: "bash|zsh|fish" },
]

const placesOf = (
  commands: ReadonlyArray<CommandInfo>,
  path: ReadonlyArray<string> = [],
): ReadonlyArray<Place> => {
  const at = ["lanekeeper", ...path].join(" ")
  const [leaf] = commands
  if (leaf?.path.length === path.length)
    return [{ at, words: [...leaf.flags, help], files: leaf.operands.length > 0 }]
  const branches = Object.entries(
    Arr.groupBy(commands, (command) => command.path[path.length] ?? ""),
  )
  const words = branches.map(([name, members]) => ({
    name,
    description:
      members.length === 1
        ? members[0].summary
        : members.map((member) => member.path.at(-1)).join(", "),
  }))
  return [
    { at, words: [...words, help, ...(path.length === 0 ? rootFlags : [])], files: false },
    ...branches.flatMap(([name, members]) => placesOf(members, [...path, name])),
  ]
}

const choicesOf = (value: string) => (value.includes("|") ? value.split("|") : [])
const isPath = (value: string) => /^(FILE|DIR|WIKI)$/.test(value)

interface Dialect {
  /** The words before the cursor's, without the program's. */
  readonly typed: string
  readonly previous: string
  readonly current: string
  readonly files: string
  readonly offer: (words: ReadonlyArray<Word>) => string
}

/** The function that bash and zsh both run. */
const completer = (
  places: ReadonlyArray<Place>,
  { typed, previous, current, files, offer }: Dialect,
) => {
  const forValue = (value: string) =>
    isPath(value) ? files : offer(choicesOf(value).map((name) => ({ name, description: "" })))
  const values = places.flatMap(({ at, words }) =>
    words.flatMap(({ name, value }) =>
      value ? [`${quote(`${at}/${name}`)}) ${forValue(value)} ;;`] : [],
    ),
  )
  const others = places.map((place) => {
    const words = offer(place.words)
    return `${quote(place.at)}/*) ${place.files ? `if [[ ${current} == -* ]]; then ${words}; else ${files}; fi` : words} ;;`
  })
  return `_lanekeeper() {
  local at=lanekeeper word
  local -a choices
  for word in ${typed}; do
    case "$at $word" in
      *' --') ${files}; return ;;
      ${places.map(({ at }) => quote(at)).join("|")}) at="$at $word" ;;
    esac
  done
  case "$at/${previous}" in
    ${[...values, ...others].join("\n    ")}
  esac
}`
}

const bash = (places: ReadonlyArray<Place>) =>
  `${completer(places, {
    typed: `"\${COMP_WORDS[@]:1:COMP_CWORD-1}"`,
    previous: "$3",
    current: "$2",
    // When we offer nothing, `-o default` makes bash offer the files.
    files: ":",
    offer: (words) =>
      `COMPREPLY=($(compgen -W ${quote(words.map(({ name }) => name).join(" "))} -- "$2"))`,
  })}
complete -o default -F _lanekeeper lanekeeper`

// The last line makes the script work both as a file on `fpath` and when it is sourced.
const zsh = (places: ReadonlyArray<Place>) => `#compdef lanekeeper
${completer(places, {
  typed: "$words[2,CURRENT-1]",
  previous: "$words[CURRENT-1]",
  current: "$PREFIX",
  files: "_files",
  offer: (words) =>
    `choices=(${words.map(({ name, description }) => quote(`${name}:${description}`)).join(" ")}); _describe word choices`,
})}
if [[ $funcstack[1] == _lanekeeper ]]; then _lanekeeper; else compdef _lanekeeper lanekeeper; fi`

const fishWord = ({ name, value }: Word) => {
  if (!name.startsWith("--")) return `-a ${name}`
  const takes = value && (isPath(value) ? " -rF" : ` -xa ${quote(choicesOf(value).join(" "))}`)
  return `-l ${name.slice(2)}${takes ?? ""}`
}

const fish = (places: ReadonlyArray<Place>) => {
  const rules = places.flatMap(({ at, words, files }) =>
    [
      ...(files ? [] : ["-f"]),
      ...words.map((word) => `${fishWord(word)} -d ${quote(word.description)}`),
    ].map((rule) => `complete -c lanekeeper -n ${quote(`__lanekeeper_at ${at}`)} ${rule}`),
  )
  return `function __lanekeeper_at
  set -l at lanekeeper
  for word in (commandline -opc)[2..]
    test "$word" = --; and return 1
    contains -- "$at $word" ${places.map(({ at }) => quote(at)).join(" ")}; and set at "$at $word"
  end
  test "$at" = "$argv"
end
${rules.join("\n")}`
}

const scripts = { bash, sh: bash, zsh, fish }

export type Shell = keyof typeof scripts

export const isShell = (name: string): name is Shell => Object.hasOwn(scripts, name)

export const script = (shell: Shell, commands: ReadonlyArray<CommandInfo>): string =>
  scripts[shell](placesOf(commands))
