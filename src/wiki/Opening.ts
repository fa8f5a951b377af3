// Plain text out of Markdown: a page's title, its first words and its headings.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import MarkdownIt, { type Token } from "markdown-it"
import * as Yaml from "yaml"
import { oneLine, shorten } from "./Markdown.js"

// Most of the time goes into a block's inside, so that is parsed only for the blocks that are looked at.
const blockParser = new MarkdownIt({ html: true }).disable(["inline", "text_join"])
const inlineParser = new MarkdownIt({ html: true })

/** Most pages have their title and their opening within this many characters. */
const glanceChars = 1000
/** Neither is looked for beyond this. */
const openingChars = 32_000
/** A page's tokens take many times its size in memory, so its headings are those of this many characters. */
const outlineChars = 2_000_000

const frontMatter = /^(---|\+\+\+)[ \t]*\r?\n(?:([\s\S]*?)\r?\n)??(?:\1|\.\.\.)[ \t]*(?:\r?\n|$)/

/** The page without its front matter, and the labels of its links: those of the badges are often defined last. */
const split = (markdown: string) => {
  const page = markdown.slice(0, outlineChars)
  const [whole = "", fence, fields = ""] = frontMatter.exec(page.slice(0, openingChars)) ?? []
  const labels = Array.from(
    page.matchAll(/^ {0,3}\[([^^\]\n][^\]\n]{0,200})\]:/gm),
    ([, label = ""]) => label,
  )
  const target = { href: "", title: "" }
  const references = Object.fromEntries(
    labels.map((label) => [blockParser.utils.normalizeReference(label), target]),
  )
  // TOML's strings are YAML's too.
  const yaml = fence === "+++" ? `title: ${/^title\s*=(.*)/m.exec(fields)?.[1] ?? ""}` : fields
  return { body: page.slice(whole.length), yaml, references }
}

interface Block {
  /** `h1` to `h6`, `p`, or a table's cell. */
  readonly tag: string
  /** The token that opens the outermost list, table or quotation around it, if there is one. */
  readonly within: string | undefined
  readonly text: string
  /** A row of links, such as a menu of languages. */
  readonly navigation: boolean
}

const letters = (text: string) => text.replace(/[^\p{L}\p{N}]+/gu, "").length

const wordsOf = (tokens: ReadonlyArray<Token>) => {
  let [text, linked, inLink] = ["", 0, false]
  for (const { type, content } of tokens) {
    if (type.startsWith("link_")) inLink = type === "link_open"
    const piece =
      type === "text" || type === "code_inline" ? content : type.endsWith("break") ? " " : ""
    text += piece
    if (inLink) linked += letters(piece)
  }
  return { text: oneLine(text), navigation: linked > 0.8 * letters(text) }
}

/** The blocks with one of the tags that hold words, parsed as they are asked for. Badges, images and code hold none. */
function* blocksOf(
  body: string,
  references: ReturnType<typeof split>["references"],
  tags: RegExp,
): Iterable<Block> {
  const tokens = blockParser.parse(body, { references })
  let outermost: string | undefined
  for (const [index, { type, content, level }] of tokens.entries()) {
    if (level === 0) outermost = type
    // A README often centres its title with HTML.
    const centred =
      type === "html_block" ? /<h1\b[^<>]*>(.{0,2000}?)<\/h1>/is.exec(content)?.[1] : undefined
    const tag =
      centred !== undefined ? "h1" : type === "inline" ? tokens[index - 1]?.tag : undefined
    if (tag === undefined || !tags.test(tag)) continue
    const words = wordsOf(
      inlineParser.parseInline(centred ?? content, { references })[0]?.children ?? [],
    )
    if (letters(words.text) > 0) yield { tag, within: level > 1 ? outermost : undefined, ...words }
  }
}

const [anyTag, headingTag] = [/./, /^h\d$/]

/** An aside, a line such as `Status: draft`, or a directive to a site generator. */
const aside =
  /^(?:(?:note|warning|important|caution):|[a-z ]{1,20}: \S+$|\[!|\[\[?_?toc|:::|!!!|\{[%{])/i

/** The first block of each sort. A quotation is prose only straight under the title, as its motto. */
const firsts = (blocks: Iterable<Block>) => {
  const first: Partial<Record<"block" | "heading" | "paragraph" | "prose", Block>> = {}
  let previous: Block | undefined
  for (const block of blocks) {
    const { tag, within, navigation, text } = block
    first.block ??= block
    if (headingTag.test(tag)) first.heading ??= block
    if (tag === "p") {
      first.paragraph ??= block
      const motto = within === "blockquote_open" && previous?.tag === "h1"
      if ((within === undefined || motto) && !navigation && !aside.test(text)) first.prose ??= block
    }
    if (first.heading && first.prose) break
    previous = block
  }
  return first
}

const decodeTitle = Schema.decodeUnknownOption(Schema.Struct({ title: Schema.NonEmptyString }))

const declaredTitle = (yaml: string): string | undefined =>
  Option.liftPredicate(yaml, () => yaml.includes("title")).pipe(
    Option.flatMap(() =>
      Either.getRight(
        Either.try(() => Yaml.parse(yaml, { schema: "failsafe", logLevel: "error" })),
      ),
    ),
    Option.flatMap(decodeTitle),
    Option.map(({ title }) => oneLine(title)),
    Option.getOrUndefined,
  )

export interface Opening {
  /** From the front matter, else the first heading if it is a top one or opens the page. Else empty. */
  readonly title: string
  /** The first paragraph of prose, or failing that whatever words there are. */
  readonly excerpt: string
}

export const of = (markdown: string): Opening => {
  const { body, yaml, references } = split(markdown)
  const declared = declaredTitle(yaml)
  const read = (start: string) => firsts(blocksOf(start, references, anyTag))
  // Up to an empty line, so that no paragraph is cut.
  const glance = read(/^.*\n\r?\n/s.exec(body.slice(0, glanceChars))?.[0] ?? "")
  const { block, heading, paragraph, prose } =
    glance.prose && (declared || glance.heading) ? glance : read(body.slice(0, openingChars))

  const title =
    declared || (heading && (heading === block || heading.tag === "h1") ? heading.text : "")
  const excerpt =
    (prose ?? paragraph ?? block)?.text ?? (title || oneLine(markdown.slice(0, openingChars)))
  return { title: shorten(title, 120), excerpt: shorten(excerpt, 240) }
}

export const headings = (markdown: string): ReadonlyArray<string> => {
  const { body, references } = split(markdown)
  return Array.from(
    blocksOf(body, references, headingTag),
    ({ tag, text }) => `${"#".repeat(Number(tag.slice(1)))} ${shorten(text, 120)}`,
  )
}
