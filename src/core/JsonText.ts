// What `JSON.parse` does not tell a person about a file that they typed.

const lineAt = (text: string, offset: number) => {
  let line = 1
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++
  return line
}

/** The parser's complaint, with a line for its offset. */
export const explain = (text: string, complaint: string): string =>
  `${complaint.replace(/(?:in JSON )?at position (\d+).*/, (_, offset) => `on line ${lineAt(text, Number(offset))}`)}. ` +
  "JSON allows no comment, and no comma after the last item."

/** Names the first key that stands twice in one object of valid JSON, where the parser silently keeps the last. */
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
