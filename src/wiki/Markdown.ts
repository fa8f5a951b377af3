// Plain text out of Markdown, and plain text into it.
import { stripVTControlCharacters } from "node:util"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import MarkdownIt, { type Token } from "markdown-it"
import * as Yaml from "yaml"

const parser = new MarkdownIt({ html: true })

/** A title or an opening lies no further into a page than this. */
const openingChars = 32_000

const frontMatter = /^(---|\+\+\+)[ \t]*\r?\n(?:([\s\S]*?)\r?\n)??(?:\1|\.\.\.)[ \t]*(?:\r?\n|$)/

const decodeTitle = Schema.decodeUnknownOption(Schema.Struct({ title: Schema.NonEmptyString }))

export const oneLine = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()

const textOf = (token: Token): string => {
  if (token.type === "text" || token.type === "code_inline") return token.content
  return token.type.endsWith("break") ? " " : ""
}

interface Block {
  /** `h1` to `h6`, `p`, or a table's cell. */
  readonly tag: string
  readonly topLevel: boolean
  readonly text: string
}

/** The blocks that hold words. Badges, images, code and HTML hold none. */
const blocksOf = (markdown: string): ReadonlyArray<Block> =>
  parser.parse(markdown.replace(frontMatter, ""), {}).flatMap((token, index, tokens) => {
    const text = oneLine((token.children ?? []).map(textOf).join(""))
    return /[\p{L}\p{N}]/u.test(text) ? [{ tag: tokens[index - 1]?.tag ?? "", topLevel: token.level === 1, text }] : []
  })

const isHeading = ({ tag }: Block) => /^h\d$/.test(tag)

const declaredTitle = (markdown: string): Option.Option<string> =>
  Either.try(() => Yaml.parse(frontMatter.exec(markdown)?.[2] ?? "", { schema: "failsafe", logLevel: "error" })).pipe(
    Either.getRight,
    Option.flatMap(decodeTitle),
    Option.map(({ title }) => oneLine(title)),
  )

/** Cut to `max` characters as a reader counts them, at a space if there is one nearby. */
export const shorten = (text: string, max: number): string => {
  const characters = Array.from(text.slice(0, 2 * max + 2))
  if (characters.length <= max) return text
  return `${characters
    .slice(0, max - 1)
    .join("")
    .replace(/\s+\S{0,20}$/, "")}…`
}

export interface Opening {
  /** From the front matter, else from the first heading. Empty when there is neither. */
  readonly title: string
  /** The first paragraph, or failing that whatever words there are. */
  readonly excerpt: string
}

export const opening = (markdown: string): Opening => {
  const start = markdown.slice(0, openingChars)
  const blocks = blocksOf(start)
  const title = Option.getOrElse(declaredTitle(start), () => blocks.find(isHeading)?.text ?? "")
  const paragraphs = blocks.filter(({ tag }) => tag === "p")
  const first = paragraphs.find(({ topLevel }) => topLevel) ?? paragraphs[0] ?? blocks[0]
  return { title: shorten(title, 120), excerpt: shorten(first?.text ?? (title || oneLine(start)), 240) }
}

export const headings = (markdown: string): ReadonlyArray<string> =>
  blocksOf(markdown)
    .filter(isHeading)
    .map(({ tag, text }) => `${"#".repeat(Number(tag.slice(1)))} ${shorten(text, 120)}`)

// Also the `:` and `.` that make a bare address a link. An underscore inside a word is harmless.
const active = /[\\`*[\]|~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=#?\w+;)|:(?=\/\/)|(?<=www)\.|(?<=\S)@/giu

/** Text that stays text in a table's cell. */
export const literal = (text: string): string =>
  oneLine(text).replace(active, "\\$&").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/** A relative link's destination for a path with `/` between its parts. */
export const destination = (path: string): string =>
  path.replace(/[^\p{L}\p{N}\p{M}/._-]/gu, (character) =>
    Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"),
  )
