// Parses a JSON file that a person typed, and explains its mistakes better than `JSON.parse` does.
import * as Data from "effect/Data"
import * as Either from "effect/Either"

const lineAt = (text: string, offset: number) => {
  let line = 1
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++
  return line
}

export class InvalidJson extends Data.TaggedError("InvalidJson")<{ readonly message: string }> {}

const tryParse = (text: string): Either.Either<unknown, InvalidJson> =>
  Either.try({
    try: () => JSON.parse(text),
    catch: (error) => new InvalidJson({ message: String(error).replace(/^SyntaxError: /, "") }),
  })

/**
 * For a stray character, the parser gives no position. It quotes the text around it, which may hold
 * a key.
 */
const quotesText = (complaint: string): boolean => complaint.endsWith("is not valid JSON")

/**
 * Finds that character by bisection: it ends the shortest prefix that the parser refuses in the
 * same way.
 */
const strayOffset = (text: string): number => {
  let [accepted, refused] = [0, text.length]
  while (refused - accepted > 1) {
    const middle = Math.floor((accepted + refused) / 2)
    const parsed = tryParse(text.slice(0, middle))
    if (Either.isLeft(parsed) && quotesText(parsed.left.message)) refused = middle
    else accepted = middle
  }
  return accepted
}

const explain = (text: string, complaint: string): string => {
  const located = quotesText(complaint)
    ? `Unexpected character at position ${strayOffset(text)}`
    : complaint
  const byLine = located.replace(
    /(?:in JSON )?at position (\d+).*/,
    (_, offset) => `on line ${lineAt(text, Number(offset))}`,
  )
  return `${byLine}. JSON allows no comment, and no comma after the last item.`
}

/**
 * Parses a file of settings. An error names the line and quotes nothing. An empty file gives `{}`.
 */
export const parse = (text: string): Either.Either<unknown, InvalidJson> =>
  text.trim() === ""
    ? Either.right({})
    : Either.mapLeft(
        tryParse(text),
        ({ message }) => new InvalidJson({ message: explain(text, message) }),
      )

/**
 * Names the first key that stands twice in one object of valid JSON, where the parser silently
 * keeps the last.
 */
export const repeatedKey = (text: string): string | undefined => {
  const open: Array<Set<string>> = []
  // Escapes are blanked first: a pattern that steps over them overflows the stack on a long string.
  const tokens = text.replace(/\\["\\]/g, "__").matchAll(/("[^"]*")(\s*:)?|[{}]/g)
  for (const { 0: token, 1: blanked = "", 2: colon, index } of tokens) {
    if (token === "{") open.push(new Set())
    if (token === "}") open.pop()
    if (colon === undefined) continue
    const key = text.slice(index, index + blanked.length)
    if (open.at(-1)?.has(key))
      return `${key} stands again on line ${lineAt(text, index)}, and only its last value counts.`
    open.at(-1)?.add(key)
  }
  return undefined
}
