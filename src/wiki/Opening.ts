// Plain text out of Markdown: a page's title, its first words and its headings.
import * as Either from "effect/Either"
import * as Lazy from "effect/Iterable"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import MarkdownIt, { type Token } from "markdown-it"
import * as Yaml from "yaml"
import { oneLine, shorten } from "./Markdown.js"

// Most of the time goes into a block's inside, so that is parsed only for the few blocks that are looked at.
const blockParser = new MarkdownIt({ html: true }).disable(["inline", "text_join"])
const inlineParser = new MarkdownIt({ html: true })

/** A title or an opening lies no further into a page than this. */
const openingChars = 32_000

const frontMatter = /^(---|\+\+\+)[ \t]*\r?\n(?:([\s\S]*?)\r?\n)??(?:\1|\.\.\.)[ \t]*(?:\r?\n|$)/

interface Block {
  /** `h1` to `h6`, `p`, or a table's cell. */
  readonly tag: string
  /** Not in a list, a table or a quotation, except for the quotation that stands under a title as its motto. */
  readonly topLevel: boolean
  readonly text: string
  /** A row of links, such as a menu of languages. */
  readonly navigation: boolean
}

const wordsOf = (tokens: ReadonlyArray<Token>) => {
  let [text, linked, inLink] = ["", 0, false]
  for (const { type, content } of tokens) {
    if (type.startsWith("link_")) inLink = type === "link_open"
    const piece = type === "text" || type === "code_inline" ? content : type.endsWith("break") ? " " : ""
    text += piece
    if (inLink) linked += piece.length
  }
  return { text: oneLine(text), navigation: linked > 0.7 * text.trim().length }
}

/** The blocks with one of the tags that hold words, parsed as they are asked for. Badges, images and code hold none. */
const blocksOf = (markdown: string) => {
  const references = {}
  const tokens = blockParser.parse(markdown.replace(frontMatter, ""), references)
  return function* (tags: RegExp): Iterable<Block> {
    for (const [index, { type, content, level }] of tokens.entries()) {
      // A README often centres its title with HTML.
      const centred = type === "html_block" ? /<h1\b[^<>]*>(.{0,2000}?)<\/h1>/is.exec(content)?.[1] : undefined
      const tag = centred !== undefined ? "h1" : type === "inline" ? tokens[index - 1]?.tag : undefined
      if (tag === undefined || !tags.test(tag)) continue
      const words = wordsOf(inlineParser.parseInline(centred ?? content, references)[0]?.children ?? [])
      const motto = tokens[index - 2]?.type === "blockquote_open" && tokens[index - 3]?.tag === "h1"
      if (/[\p{L}\p{N}]/u.test(words.text)) yield { tag, topLevel: level === 1 || motto, ...words }
    }
  }
}

const [anyTag, headingTag, paragraphTag] = [/./, /^h\d$/, /^p$/]

const decodeTitle = Schema.decodeUnknownOption(Schema.Struct({ title: Schema.NonEmptyString }))

const declaredTitle = (markdown: string): Option.Option<string> =>
  Option.fromNullable(frontMatter.exec(markdown)?.[2]).pipe(
    Option.flatMap((yaml) =>
      Either.getRight(Either.try(() => Yaml.parse(yaml, { schema: "failsafe", logLevel: "error" }))),
    ),
    Option.flatMap(decodeTitle),
    Option.map(({ title }) => oneLine(title)),
  )

/** An aside, or a directive to a site generator. */
const aside = /^(?:(?:note|warning|important|caution):|\[!|\[\[?_?toc|:::|!!!|\{[%{])/i

export interface Opening {
  /** From the front matter, else the first heading if it is a top one or opens the page. Else empty. */
  readonly title: string
  /** The first paragraph of prose, or failing that whatever words there are. */
  readonly excerpt: string
}

export const of = (markdown: string): Opening => {
  const start = markdown.slice(0, openingChars)
  const blocks = blocksOf(start)
  const first = Lazy.head(blocks(anyTag))
  const heading = Option.orElse(
    Option.filter(first, ({ tag }) => headingTag.test(tag)),
    () => Option.filter(Lazy.head(blocks(headingTag)), ({ tag }) => tag === "h1"),
  )
  const title = Option.getOrElse(declaredTitle(start), () => Option.getOrUndefined(heading)?.text ?? "")
  const isProse = ({ topLevel, navigation, text }: Block) => topLevel && !navigation && !aside.test(text)
  const excerpt = Lazy.findFirst(blocks(paragraphTag), isProse).pipe(
    Option.orElse(() => Lazy.head(blocks(paragraphTag))),
    Option.orElse(() => first),
    Option.match({ onSome: ({ text }) => text, onNone: () => title || oneLine(start) }),
  )
  return { title: shorten(title, 120), excerpt: shorten(excerpt, 240) }
}

/** A page's tokens take many times its size in memory, so the headings are those of this many characters. */
const outlineChars = 2_000_000

export const headings = (markdown: string): ReadonlyArray<string> =>
  Array.from(
    blocksOf(markdown.slice(0, outlineChars))(headingTag),
    ({ tag, text }) => `${"#".repeat(Number(tag.slice(1)))} ${shorten(text, 120)}`,
  )
